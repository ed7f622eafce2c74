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
      lasting: {count: time, over: 1d, at_least: [10m, 2h, 4h], required: 2h}
      regular:
        {share: flows, only: {when: {on_beat: true}}, over: 1d, at_least: [0.6, 0.85], required: 0.6, says: "{value} on the beat"}
      # An idle implant asks the same question each time. Telemetry has news.
      alike:
        {share: flows, only: {when: {alike: true}}, over: 1d, at_least: [0.6, 0.8], required: 0.8, says: "{value} of one size"}
      rare: &rare {value: users, at_most: [10, 2]}
      # Browsers and system services keep a connection for reuse. An implant hangs up.
      brief: {share: flows, only: {when: {closes: true}}, over: 1d, at_least: 0.9, says: "{value} hang up at once"}
      # Over a call every seven minutes, all day.
      relentless: {count: flows, over: 1d, at_least: 200}
      new: &new {value: known_for, at_most: 1d}
      nameless: &nameless {value: nameless, at_least: 1}
      odd-port: &odd-port
        # Mail, the web, VPNs, push messages, MQTT, STUN and SIP.
        holds:
          unless: {dst_port: [22, 25, 80, 110, 143, 443, 465, 500, 587, 853, 993, 995, 1194, 1883, 3478-3481, 4500, 5060-5061, 5222-5230, 8883, 19302, 51820]}
        says: an unusual port
      suricata: {value: suricata, at_least: 1}
    signs: {of: [brief, relentless, new, nameless, odd-port, suricata], lead: 1, alert: 2}
    alerts:
      unless: {direction: inbound}  # as every uptime monitor is
    quiet: 1d

  dead-controller:
    says: "{sources} kept calling {targets} on {ports} in vain, with {flows}"
    subject: [src, dst, proto, dst_port]
    among:
      when: {direction: [outbound, external], proto: [tcp, udp], opens: true}
      unless: [{midstream: true}, {proto: udp, dst_port: [53, 123]}]
    yields_to: flood
    flows:
      when: {outcome: [unanswered, refused]}
    rules:
      # A peer-to-peer client gives up on a peer within minutes, and most software backs off.
      calls: {count: flows, over: 1d, at_least: [20, 50, 200], required: 50}
      lasting: {count: time, over: 1d, at_least: [1h, 2h, 4h], required: 2h}
      failed: {share: flows, over: 1d, at_least: [0.8, 0.95], required: 0.8}
      rare: *rare
      new: *new
      nameless: *nameless
      odd-port: *odd-port
      suricata: {value: suricata, at_least: 1}
    signs: {of: [new, nameless, odd-port, suricata], alert: 1}
    quiet: 1d
