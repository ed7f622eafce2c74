behaviour: host-sweep
number: 2
attack: T1018
category: Detection of a Network Scan
severity: 2
resembles: >-
  Monitoring and inventory tools, printer discovery, peer-to-peer clients on a fixed port, and a gateway whose uplink
  has been down for a while.

panels:
  subnet-sweep:
    says: "{sources} swept {targets} on {ports}; {answered} answered"
    subject: [src, proto, dst_port, dst_net]
    flows: &probes
      when: {outcome: [unanswered, refused], opens: true, packets: 0-10}
      unless: {proto: udp, src_port: 67, dst_port: 68}  # a DHCP server's offers
    rules:
      # A name resolves to a few neighbouring addresses. Failing on dozens means walking the subnet.
      hosts: {distinct: dst, over: 1m, at_least: 20}
      slow-hosts: {distinct: dst, over: 1h, at_least: [10, 20, 50, 100], required: 20}
      # Even a crowded subnet has a third of its addresses empty, or closed on that port.
      failed: {share: dst, over: 1h, at_least: [0.3, 0.8], required: 0.3}
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]

  wide-sweep:
    says: "{sources} swept {targets} on {ports}; {answered} answered"
    subject: [src, proto, dst_port]
    flows: *probes
    rules:
      # A desktop that has lost its uplink fails on dozens of scattered servers. A worm tries thousands.
      hosts: {distinct: dst, over: 1m, at_least: 100}
      slow-hosts: {distinct: dst, over: 1h, at_least: [100, 200, 500, 1000], required: 200}
      failed: {share: dst, over: 1h, at_least: [0.5, 0.9], required: 0.5}
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]
