behaviour: password-guessing
number: 4
attack: T1110
category: Attempted User Privilege Gain
severity: 2
resembles: >-
  Scripts that log in once for each command or file, a service that retries with a stale password, and clients that open
  a new connection for every small request.

# A failed login is a short exchange, and each is the size of the last. So is an application's steady use of its database,
# so there must also be a sign that it is not routine.
panels:
  login-guessing:
    says: &tried "{sources} tried to log in to {targets} on {ports} with {flows}"
    subject: &service [src, dst, proto, dst_port]
    among: &sessions
      when: {proto: tcp, outcome: completed, opens: true}
    yields_to: flood
    flows: &logins
      # FTP, SSH, Telnet, rlogin, RDP, VNC and WinRM. A health check only connects, in fewer packets.
      when:
        - &short {dst_port: [21-23, 513, 3389, 5900-5903, 5985-5986], packets: 5+, bytes: 0-10000, reply_bytes: 0-20000}
        - {<<: *short, packets: 1+, closes: false}  # a server may take seconds to say no
    rules:
      # A person mistypes three times, and a monitor logs in once a minute. The Internet's bots try each open SSH
      # server a few hundred times, and move on.
      tries: {count: flows, over: 1h, at_least: [40, 80, 300, 1000], required: 80, determined: 1000}
      alike: &alike
        {share: flows, only: {when: {alike: true}}, over: 1h, at_least: [0.5, 0.8], required: 0.5, says: "{value} of one size"}
      fast: {count: flows, over: 1m, at_least: [20, 60], determined: 60}
      unusual: &unusual {count: flows, over: 1h, times_usual: true, at_least: 5}
      newcomer: &newcomer {value: began_after, at_least: 10m}
      suricata: &suricata {value: suricata, at_least: 1}
    signs: &signs {of: [fast, unusual, newcomer, suricata], lead: 1, alert: 1}
    learned: &learned [midas-r, anoedge-l, anograph, mstream, memstream]
    roles: &roles {scanner: 10, proxy: 10, backup: 10}

  # Databases, mail, directories, and logins on other ports.
  service-guessing:
    says: *tried
    subject: *service
    among: *sessions
    yields_to: flood
    flows:
      when:
        - &small {packets: 5+, bytes: 0-10000, reply_bytes: 0-20000}
        - {<<: *small, packets: 1+, closes: false}
      unless: {dst_port: [53, 80, 443, 3128, 8000, 8080, 8443]}
    rules:
      # A monitor asks every ten seconds, and an application without a pool of connections a few times a second.
      tries: {count: flows, over: 1h, at_least: [200, 400, 1000], required: 400, determined: 1000}
      alike: {<<: *alike, at_least: [0.7, 0.9], required: 0.7}
      fast: {count: flows, over: 1m, at_least: 600, determined: 600}
      unusual: *unusual
      newcomer: *newcomer
      suricata: *suricata
    signs: *signs
    learned: *learned
    roles: *roles

  # On the web, polling looks the same, so the pace must be one that no poller keeps.
  web-guessing:
    says: "{sources} sent {targets} the same small request on {ports} in {flows}"
    subject: *service
    among: *sessions
    yields_to: flood
    flows:
      when: {dst_port: [80, 443, 8000, 8080, 8443], packets: 4+, bytes: 0-10000, reply_bytes: 0-20000}
    rules:
      tries: {count: flows, over: 1h, at_least: [200, 400, 1000], required: 400, determined: 1000}
      alike: {<<: *alike, at_least: [0.7, 0.9], required: 0.9}
      pace: {count: flows, over: 1m, at_least: [40, 100], required: 100}
      fast: {count: flows, over: 1m, at_least: 600, determined: 600}
      unusual: *unusual
      newcomer: *newcomer
      suricata: *suricata
    signs: *signs
    learned: *learned
    roles: *roles

  # Each source tries too few passwords to be noticed.
  distributed-guessing:
    says: *tried
    subject: [dst, proto, dst_port]
    among:
      when: {proto: tcp, outcome: completed, opens: true, dst_port: [21-23, 513, 3389, 5900-5903, 5985-5986]}
    yields_to: [flood, login-guessing]
    flows: *logins
    rules:
      tries: {count: flows, over: 10m, at_least: [200, 300, 1000], required: 300, determined: 1000}
      sources: {distinct: src, over: 10m, at_least: [10, 30], required: 10}
      alike: {<<: *alike, over: 10m}
      unusual: {count: flows, over: 10m, times_usual: true, at_least: 5, required: 5}
    learned: *learned
