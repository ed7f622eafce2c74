behaviour: background
number: 10
attack: T1595
category: Misc activity
severity: 4
resembles: It is ordinary. Every open address is probed all day, by researchers and by bots.
one_incident_per: day
last_resort: true

panels:
  # What the other panels pass over on an exposed network: all that is less than a determined attack on one host.
  background:
    says: "The Internet's background noise: {sources} probed or tried logins on {ports} of {targets}, with {flows}"
    subject: day
    among:
      when: {exposed: true, opens: true}
    flows:
      when:
        - {outcome: [unanswered, refused, half-open]}
        - {proto: tcp, dst_port: [21-23, 513, 3389, 5900-5903, 5985-5986], alike: true, bytes: 0-10000}
    rules:
      sources: {distinct: src, over: 1d, at_least: 10, required: 10}
    alerts: null
    quiet: 1d
