behaviour: anomaly
number: 11
attack: null  # it could be anything
category: Unknown Traffic
severity: 4
resembles: Any burst, such as an update, a backup or a browser that restores its tabs. A quiet day has its strangest moments too.
one_incident_per: busier
last_resort: true
leads_a_day: 3

panels:
  # The learned detectors alone, for what no rule describes.
  learned:
    says: "{sources} and {targets} had unusual traffic on {ports}, in {flows}"
    subject: [busier, proto, dst_port]
    flows:
      when: {opens: true, exposed: false}
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]
    lead_level: 0.9
    quiet: 10m
    alerts: null

  # The atomic detectors of Gao et al.: six measures of each minute, and ladders on entropy.
  surge:
    says: "{sources} suddenly contacted {targets} on {ports}, in {flows}"
    subject: src
    among:
      when: {opens: true}
      unless: {proto: udp, dst_port: 53}  # half of all flows, and nearly all to the same few servers
    rules:
      peers: {distinct: dst, over: 1m, at_least: [100, 300], required: 100}
      unusual: {distinct: dst, over: 1m, times_usual: true, at_least: [5, 20], required: 5}
      clients: {distinct: src, by: dst, over: 1m, times_usual: true, at_least: 5}
      spread: {spread: dst, over: 1m, at_least: [16, 30]}
      syns: {count: flows, by: [], only: {when: {proto: tcp}}, over: 1m, times_usual: true, at_least: [2, 5]}
      sources: {distinct: src, by: [], over: 1m, times_usual: true, at_least: [2, 5]}
      destinations: {distinct: dst, by: [], over: 1m, times_usual: true, at_least: [2, 5]}
      port-entropy: {entropy: dst_port, over: 1m, at_least: [2, 4]}
    alerts: null
    roles: {scanner: .inf, proxy: 20, resolver: 20}
