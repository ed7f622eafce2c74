behaviour: beacon
number: 5
attack: T1071
category: Malware Command and Control Activity Detected
severity: 1
resembles: >-
  Update checks, telemetry, connectivity checks, uptime monitors, and devices whose maker's cloud has gone away or is
  blocked.
one_incident_per: remote

panels:
  # Desktops have a dozen timers each, so regularity alone is a lead. The learned detectors are blind to it.
  beacon:
    says: "{sources} called {targets} on {ports} about every {interval}, in {flows}"
    subject: [src, dst, proto, dst_port]
    among:
      when: {direction: [outbound, inbound, external], outcome: [completed, unknown], opens: true}
      unless:
        - {midstream: true}  # the keep-alives of one connection
        - {proto: udp, dst_port: 53}  # see dns-tunnel
        - {proto: udp, dst_port: 123, packet_size: 0-72}  # NTP, with room for a signature
        - {exposed: true, dst_port: [21-23, 513, 3389, 5900-5903, 5985-5986]}  # the Internet's password guessers
    yields_to: [flood, password-guessing]
    rules:
      calls: {count: flows, over: 1d, at_least: [12, 20, 60], required: 20}
      lasting: {count: time, over: 1d, at_least: [10m, 1h, 4h], required: 1h}
      regular:
        {share: flows, only: {when: {on_beat: true}}, over: 1d, at_least: [0.7, 0.85], required: 0.7, says: "{value} on the beat"}
      # An idle implant asks the same question each time. Telemetry has news.
      alike:
        {share: flows, only: {when: {alike: true}}, over: 1d, at_least: [0.6, 0.8], required: 0.8, says: "{value} of one size"}
      rare: &rare {value: users, at_most: [10, 2]}
      # Browsers and system services keep a connection for reuse. An implant hangs up.
      brief: {share: flows, only: {when: {proto: tcp, closes: true}}, over: 1d, at_least: 0.9, says: "{value} hang up at once"}
      new: &new {value: known_for, at_most: 1d}
      nameless: &nameless {value: nameless, at_least: 1}
      odd-port: &odd-port
        # Mail, the web, VPNs, push messages, MQTT, STUN and SIP.
        holds:
          when: {proto: [tcp, udp]}
          unless: {dst_port: [22, 25, 80, 110, 143, 443, 465, 500, 587, 853, 993, 995, 1194, 1883, 3478-3481, 4500, 5060-5061, 5222-5230, 8883, 19302, 51820]}
        says: an unusual port
      suricata: {value: suricata, at_least: 1}
    signs: {of: [brief, new, nameless, odd-port, suricata], lead: 1, alert: 2}
    alerts:
      unless: {direction: inbound}  # as every uptime monitor is
    quiet: 1d

  dead-controller:
    says: "{sources} kept calling {targets} on {ports} in vain, with {flows}"
    subject: [src, dst, proto, dst_port]
    among:
      when: {direction: [outbound, external], proto: [tcp, udp], opens: true}
      unless:
        - {midstream: true}
        # DNS and NTP; and SNMP traps, syslog, NetFlow, IPFIX, sFlow, StatsD and GELF, which are never answered.
        - {proto: udp, dst_port: [53, 123, 162, 514, 2055, 4739, 6343, 8125, 12201]}
    yields_to: flood
    flows:
      when: {outcome: [unanswered, refused]}
    rules:
      # A peer-to-peer client gives up on a peer within minutes, and most software backs off.
      calls: {count: flows, over: 1d, at_least: [20, 50, 200], required: 50}
      lasting: {count: time, over: 1d, at_least: [1h, 2h, 4h], required: 2h}
      failed: {share: flows, over: 1d, at_least: [0.8, 0.95], required: 0.8}
      insistent: {count: flows, over: 1h, at_least: 150}
      rare: *rare
      new: *new
      nameless: *nameless
      odd-port: *odd-port
      suricata: {value: suricata, at_least: 1}
    signs: {of: [insistent, new, nameless, odd-port, suricata], alert: 1}
    quiet: 1d
