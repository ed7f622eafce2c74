behaviour: port-scan
number: 1
attack: T1046
category: Detection of a Network Scan
severity: 2
resembles: >-
  Vulnerability scanners and inventory tools, which are port scans with permission; and passive FTP or RPC through a
  firewall that blocks the data ports.

panels:
  port-scan:
    says: "{sources} probed {ports} on {targets}; {answered} answered"
    subject: [src, dst]
    flows:
      # A probe is a few packets. A one-way media stream is unanswered too, but sends far more.
      when: {proto: [tcp, udp], outcome: [unanswered, refused], opens: true, packets: 0-10}
      unless:
        - {proto: udp, dst_port: 33434-33534}  # traceroute tries a new port with each probe
        - {src_port: 1-32767, dst_port: 32768-65535}  # a server's late or unexpected word to its clients' ports
    rules:
      # A client needs a handful of ports on a server, and a broken one retries the same few.
      # The smallest common scan, nmap's fast mode, tries 100.
      ports: {distinct: dst_port, over: 1m, at_least: 25}
      slow-ports: {distinct: dst_port, over: 1h, at_least: [10, 25, 50, 100], required: 25}
      # Protocols that hop between ports mostly get through. A scanner mostly does not.
      failed: {share: dst_port, over: 1h, at_least: [0.5, 0.9], required: 0.5}
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]
