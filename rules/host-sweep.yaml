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
    among: &new-flows
      when: {opens: true}
    yields_to: service-flood
    flows: &probes
      when: {outcome: [unanswered, refused], packets: 0-10}
      unless:
        - {proto: udp, src_port: 67, dst_port: 68}  # a DHCP server's offers
        - {proto: tcp, dst_port: 7680}  # Windows looks for peers that have its updates
        - {exposed: true}  # the Internet sweeps every open network all day
    rules:
      # A name resolves to a few neighbouring addresses. Failing on dozens means walking the subnet.
      hosts: {distinct: dst, over: 1m, at_least: 20}
      slow-hosts: {distinct: dst, over: 1h, at_least: [10, 20, 50, 100], required: 20}
      # Even a crowded subnet has a third of its addresses empty, or closed on that port.
      failed: {share: dst, over: 1h, at_least: [0.3, 0.8], required: 0.3}
      suricata: {value: suricata, at_least: 1}
    learned: &learned [midas-r, anoedge-l, anograph, mstream, memstream]
    roles: {scanner: .inf, proxy: 4, resolver: 4}

  wide-sweep:
    says: "{sources} swept {targets} on {ports}; {answered} answered"
    subject: [src, proto, dst_port]
    among: *new-flows
    yields_to: service-flood
    flows: *probes
    rules:
      # A desktop that has lost its uplink fails on dozens of scattered servers. A worm tries thousands.
      hosts: {distinct: dst, over: 1m, at_least: 100}
      slow-hosts: {distinct: dst, over: 1h, at_least: [100, 200, 500, 1000], required: 200}
      failed: {share: dst, over: 1h, at_least: [0.5, 0.9], required: 0.5}
      suricata: {value: suricata, at_least: 1}
    learned: *learned
    roles: {scanner: .inf, proxy: 20, resolver: 20}
