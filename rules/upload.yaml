behaviour: upload
number: 7
attack: T1048
category: Potential Corporate Privacy Violation
severity: 2
resembles: Backups, cloud sync, pushes of code or container images, live streams, and the second half of a speed test.
one_incident_per: remote
leads_a_day: 10

panels:
  # These are bytes seen on the wire. Zeek's orig_bytes, which one stray sequence number inflates, is never read.
  upload:
    says: "{sources} sent {bytes} to {targets} on {ports}"
    subject: [src, dst]
    among:
      when: {direction: [outbound, external], outcome: [completed, unknown]}
      unless:
        - {midstream: true, src_port: 1-1023}  # a server's answer, taken for a client's request
        - {proto: udp, dst_port: [3478-3481, 8801, 19302-19309]}  # a shared screen in a call
    yields_to: flood
    rules:
      # More than mail and photos.
      sent: {count: bytes, over: 1h, at_least: [50MB, 250MB, 1GB], required: 250MB}
      # Calls and speed tests take about as much as they give. Acknowledgements are a fortieth.
      one-way: {count: bytes, per: reply_bytes, over: 1h, at_least: [4, 20], required: 4, says: "{value} times what came back"}
      unusual: {count: bytes, by: src, over: 1h, times_usual: true, at_least: [3, 10], required: 3, if_known: true}
      rare: {value: users, at_most: [10, 2], required: 10}
      new: {value: known_for, at_most: 1d}
      nameless: {value: nameless, at_least: 1}
      suricata: {value: suricata, at_least: 1}
    learned: [mstream, memstream]
    roles: {backup: 100, proxy: 10}
