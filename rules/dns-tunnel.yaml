behaviour: dns-tunnel
number: 8
attack: T1071.004
category: Malware Command and Control Activity Detected
severity: 1
resembles: Anti-virus and anti-spam products that look up hashes through DNS. Put their domains on the allowlist.
one_incident_per: remote

# Queries are counted for each client and server, since a tunnel may be one flow and need have no parent domain.
panels:
  encoded-names:
    says: "{sources} sent data in DNS queries to {targets}"
    subject: [src, dst]
    among: &dns
      when: {proto: [udp, tcp], dst_port: 53}
    yields_to: flood
    rules:
      # A page with trackers asks a few such names. A shell needs several for each line.
      encoded: {count: data_queries, over: 10m, at_least: [25, 50, 200], required: 50}
      fast: {count: data_queries, over: 1m, at_least: 25}
      suricata: {value: suricata, at_least: 1}
    roles: &roles {resolver: 10, proxy: 10}

  slow-encoded-names:
    says: "{sources} sent data in DNS queries to {targets}"
    subject: [src, dst]
    among: *dns
    yields_to: flood
    rules:
      encoded: {count: data_queries, over: 1d, at_least: [300, 1000, 3000], required: 1000}
      recent: {count: data_queries, over: 1h, at_least: 10, required: 10}
      suricata: {value: suricata, at_least: 1}
    roles: *roles

  # The next two need no names, so they work on a conn log. A query for a host's name is 30 to 70 bytes.
  large-queries:
    says: "{sources} sent {targets} large DNS queries, in {packets}"
    subject: [src, dst]
    among: *dns
    yields_to: flood
    flows:
      when: {proto: udp, packet_size: 90+}
    rules:
      queries: {count: packets, over: 10m, at_least: [25, 50, 200], required: 50}
      large: {share: packets, over: 10m, at_least: [0.2, 0.5, 0.8], required: 0.5}
      suricata: {value: suricata, at_least: 1}
    roles: *roles

  # Resolvers take a new port for each query, against forgery. A tunnel keeps its socket.
  query-stream:
    says: "{sources} kept up a stream of DNS queries to {targets}, in {packets}"
    subject: [src, src_port, dst]
    among: *dns
    yields_to: flood
    flows:
      when: {proto: udp, outcome: [completed, unknown]}
    rules:
      queries: {count: packets, over: 10m, at_least: [50, 100, 500], required: 100}
      size: {count: payload, per: packets, over: 10m, at_least: [60, 70, 100], required: 70, says: "{value} bytes a query"}
      suricata: {value: suricata, at_least: 1}
    roles: *roles
