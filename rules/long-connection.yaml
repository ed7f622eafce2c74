behaviour: long-connection
number: 6
attack: T1572
category: Potentially Bad Traffic
severity: 3
resembles: Chat, push messages, VPNs, remote desktops, games, streams, and SSH sessions left open.
one_incident_per: remote
leads_a_day: 5

panels:
  # A reverse shell or a bot's channel.
  odd-connection:
    says: "{sources} stayed connected to {targets} on {ports} for {age}"
    subject: &service [src, dst, proto, dst_port]
    among: &lasting
      when: {direction: [outbound, external], outcome: completed, age: 60+}
    flows:
      when: {proto: tcp}
      unless:
        - {midstream: true}  # which end is the server is a guess
        - {dst_port: [22, 80, 143, 443, 853, 993, 1194, 1883, 1935, 3389, 3478, 5060-5061, 5222-5230, 5938, 8883]}
    rules:
      lasting: {value: age, at_least: [1h, 4h, 8h], required: 4h}
      rare: &rare {value: users, at_most: [10, 2], required: 10}
      new: &new {value: known_for, at_most: 1d}
      nameless: &nameless {value: nameless, at_least: 1}
      suricata: {value: suricata, at_least: 1}
    signs: {of: [new, nameless, suricata], alert: 1}
    quiet: 1d

  # On the usual ports, a tab that is left open lasts a working day.
  long-connection:
    says: "{sources} stayed connected to {targets} on {ports} for {age}"
    subject: *service
    among: *lasting
    flows:
      when: {proto: [tcp, udp]}
      unless: {proto: udp, dst_port: [53, 123]}
    rules:
      lasting: {value: age, at_least: [8h, 12h, 1d], required: 12h}
      rare: *rare
      new: *new
      nameless: *nameless
      suricata: {value: suricata, at_least: 1}
    signs: {of: [new, nameless, suricata], alert: 2}
    quiet: 1d
