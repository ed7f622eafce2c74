behaviour: flood
number: 3
attack: T1498
category: Attempted Denial of Service
severity: 1
resembles: >-
  A popular server that is down while its clients retry, load tests, and collectors of one-way UDP such as syslog,
  metrics or video.

panels:
  service-flood:
    says: "{sources} flooded {targets} on {ports} with {flows}"
    subject: [dst, proto, dst_port]
    flows: &unwanted
      when: {outcome: [unanswered, refused, half-open, reply]}
    rules:
      # Clients back off when they fail. A hundred failures a second fill a default SYN backlog.
      flows: {count: flows, over: 10s, at_least: [500, 1000, 2000], required: 1000}
      sustained: {count: flows, over: 1m, at_least: 5000}
      # A busy server has many failures too, but they are a small part of its traffic.
      failed: &mostly-failed {share: flows, over: 10s, at_least: [0.5, 0.9], required: 0.5}
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]

  # Forged or reflected traffic, which often lands on random ports.
  distributed-flood:
    says: "{sources} flooded {targets} on {ports} with {flows}"
    subject: [dst, proto]
    flows: *unwanted
    rules:
      flows: {count: flows, over: 10s, at_least: [500, 1000, 2000], required: 1000}
      # More than the decoys of a port scan.
      sources: {distinct: src, over: 10s, at_least: [20, 100, 500], required: 20}
      failed: *mostly-failed
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]

  # Few flows, each with very many packets.
  packet-flood:
    says: "{sources} flooded {targets} on {ports} with {packets}"
    subject: [dst, proto, dst_port]
    flows:
      when:
        - {proto: [tcp, udp], outcome: [unanswered, refused, half-open, reply]}
        - {proto: icmp}  # a ping flood is one even if it is answered
      unless: {proto: udp, dst_port: [2152, 4789, 6081]}  # each direction of a GTP, VXLAN or Geneve tunnel is one-way
    rules:
      # One-way video reaches about 2,000 packets a second.
      packets: {count: packets, over: 10s, at_least: [30000, 50000, 100000], required: 50000}
      failed: {share: packets, over: 10s, at_least: [0.5, 0.9], required: 0.5}
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]
