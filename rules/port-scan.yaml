behaviour: port-scan
number: 1
attack: T1046
category: Detection of a Network Scan
severity: 2
resembles: >-
  Vulnerability scanners and inventory tools, which are port scans with permission; and passive FTP or RPC through a
  firewall that blocks the data ports.

panels:
  scan:
    says: "{sources} probed {ports} on {targets}; {answered} answered"
    subject: [src, dst]
    among:
      when: {opens: true}
    yields_to: service-flood
    flows: &probes
      # A probe is a few small packets. A one-way media stream is unanswered too, but sends far more.
      when: {proto: [tcp, udp], outcome: [unanswered, refused], opens: true, packets: 0-10}
      unless:
        - {proto: udp, dst_port: 33434-33534}  # traceroute tries a new port with each probe
        - {src_port: 1-32767, dst_port: 32768-65535}  # a server's late or unexpected word to its clients' ports
        - {proto: udp, packet_size: 256+}
        - {proto: udp, dst_port: 49152+, packet_size: 60+}  # a call looks for a way through NAT
    rules:
      # A client needs a handful of ports on a server, and a broken one retries the same few.
      # The smallest common scan, nmap's fast mode, tries 100. The Internet's census takers try about as many.
      ports: {distinct: dst_port, over: 1m, at_least: 25}
      slow-ports: {distinct: dst_port, over: 1h, at_least: [10, 25, 50, 200], required: 25, determined: 200}
      # Protocols that hop between ports mostly get through. A scanner mostly does not.
      failed: {share: dst_port, over: 1h, at_least: [0.5, 0.9], required: 0.5}
      suricata: {value: suricata, at_least: 1}
    learned: &learned [midas-r, anoedge-l, anograph, mstream, memstream]
    roles: &roles {scanner: .inf, proxy: 4}

  # Under 25 ports an hour, such as nmap's paranoid timing: one every five minutes.
  slow-scan:
    says: "{sources} slowly probed {ports} on {targets}"
    subject: [src, dst]
    among: *probes
    yields_to: [scan, service-flood]
    rules:
      ports: {distinct: dst_port, over: 1d, at_least: [60, 100, 500], required: 100, determined: 500}
      # It must still be going on.
      recent: {distinct: dst_port, over: 1h, at_least: 3, required: 3}
      lasting: {count: time, over: 1d, at_least: 3h, required: 3h}
    roles: *roles

  # Each source tries too few ports to be noticed.
  distributed-scan:
    says: "{sources} probed {ports} on {targets}"
    subject: dst
    among: *probes
    yields_to: [scan, slow-scan, flood]
    rules:
      # An open address is tried on up to a few hundred ports an hour by strangers.
      ports: {distinct: dst_port, over: 10m, at_least: [50, 100, 200, 500], required: 100, determined: 500}
      sources: {distinct: src, over: 10m, at_least: [5, 20], required: 5}
    learned: *learned
