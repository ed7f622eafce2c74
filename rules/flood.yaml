behaviour: flood
number: 3
attack: T1498
category: Attempted Denial of Service
severity: 1
resembles: >-
  A popular server that is down while its clients retry, load tests, flash crowds, and collectors of one-way UDP
  such as syslog, metrics or video.

panels:
  service-flood:
    says: "{sources} flooded {targets} on {ports} with {flows}"
    subject: [dst, proto, dst_port]
    flows: &unwanted
      when: {outcome: [unanswered, refused, half-open, reply]}
    rules:
      flows: {count: flows, over: 10s, at_least: [500, 2000], required: 500}
      # Clients back off when they fail. A hundred failures a second fill a default SYN backlog.
      hard: {count: flows, over: 10s, at_least: 1000, says: too fast for retries}
      # Clients that retry come again. Forged ones never do.
      sources: {distinct: src, by: [dst, proto], over: 10s, at_least: 500}
      sustained: {count: flows, over: 1m, at_least: 5000}
      # A busy server has many failures too, but they are a small part of its traffic.
      failed: &mostly-failed {share: flows, over: 10s, at_least: [0.5, 0.9], required: 0.5}
    signs: {of: [hard, sources], alert: 1}
    learned: &learned [midas-r, anoedge-l, anograph, mstream, memstream]

  # Forged or reflected traffic, which often lands on random ports.
  distributed-flood:
    says: "{sources} flooded {targets} on {ports} with {flows}"
    subject: [dst, proto]
    flows: *unwanted
    rules:
      flows: {count: flows, over: 10s, at_least: [500, 1000, 2000], required: 1000}
      failed: *mostly-failed
      # A fast port scan differs in having no more sources than its decoys, and in carrying nothing.
      sources: {distinct: src, over: 10s, at_least: [20, 100, 500]}
      loaded: {holds: {when: {packet_size: 256+}}, says: large packets}
    signs: {of: [sources, loaded], lead: 1, alert: 1}
    learned: *learned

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
    learned: *learned

  # Spread so thinly that no one host reaches a limit.
  subnet-flood:
    says: "{sources} flooded {targets} on {ports} with {flows}"
    subject: [dst_net, proto]
    yields_to: [service-flood, distributed-flood]
    among: *unwanted
    rules:
      flows: {count: flows, over: 10s, at_least: [1000, 2000, 5000], required: 2000}
      hosts: {distinct: dst, over: 10s, at_least: [4, 50], required: 4}
      sources: {distinct: src, over: 10s, at_least: [20, 100, 500], required: 20}
    learned: *learned

  # Requests that the server answers, from one client. A speed test is a few large flows, and a page is dozens.
  request-flood:
    says: "{sources} flooded {targets} on {ports} with {flows}"
    subject: [src, dst, proto, dst_port]
    among: &requests
      when: {outcome: [completed, unknown], opens: true}
    rules:
      flows: {count: flows, over: 10s, at_least: [1000, 2000, 5000], required: 1000}
      unusual: {count: flows, by: src, over: 10s, times_usual: true, at_least: 5, required: 5, if_known: true}
    learned: *learned
    roles: {proxy: 20, resolver: 20, scanner: 5}

  # The same from a botnet. Only the server's own history tells it from a busy day.
  crowd-flood:
    says: "{sources} flooded {targets} on {ports} with {flows}"
    subject: [dst, proto, dst_port]
    among: *requests
    rules:
      flows: {count: flows, over: 10s, at_least: [1000, 2000, 5000], required: 1000}
      unusual: {count: flows, over: 10s, times_usual: true, at_least: [5, 10, 50], required: 10}
    learned: *learned
    roles: {proxy: 5, resolver: 5}
