behaviour: password-guessing
number: 4
attack: T1110
category: Attempted User Privilege Gain
severity: 2
resembles: >-
  Scripts that log in once for each command or file, a service that retries with a stale password, and clients that open
  a new connection for every small request.

# A failed login is a short exchange, and each is the size of the last.
panels:
  login-guessing:
    says: "{sources} tried to log in to {targets} on {ports} with {flows}"
    subject: &service [src, dst, proto, dst_port]
    among: &sessions
      when: {proto: tcp, outcome: completed, opens: true}
    yields_to: flood
    flows:
      # FTP, SSH, Telnet, rlogin, RDP, VNC and WinRM. A health check only connects, in fewer packets.
      when:
        - &short {dst_port: [21-23, 513, 3389, 5900-5903, 5985-5986], packets: 5+, bytes: 0-10000, reply_bytes: 0-20000}
        - {<<: *short, packets: 1+, closes: false}  # a server may take seconds to say no
    rules:
      # A person mistypes three times. The Internet's bots try each open SSH server up to 200 times in ten minutes.
      tries: {count: flows, over: 10m, at_least: [25, 50, 100, 300], required: 50, determined: 300}
      fast: {count: flows, over: 1m, at_least: 20}
      alike: &alike
        {share: flows, only: {when: {alike: true}}, over: 10m, at_least: [0.5, 0.8], required: 0.5, says: "{value} of one size"}
      suricata: {value: suricata, at_least: 1}
    learned: &learned [midas-r, anoedge-l, anograph, mstream, memstream]
    roles: &roles {scanner: 10, proxy: 10, backup: 10}

  # Databases, mail, directories, and logins on other ports. Their regular clients make as many connections.
  service-guessing:
    says: "{sources} tried to log in to {targets} on {ports} with {flows}"
    subject: *service
    among: *sessions
    yields_to: flood
    flows:
      when:
        - &small {packets: 5+, bytes: 0-10000, reply_bytes: 0-20000}
        - {<<: *small, packets: 1+, closes: false}
      unless: {dst_port: [53, 80, 443, 3128, 8000, 8080, 8443]}
    rules:
      # A monitor asks at most every few seconds.
      tries: {count: flows, over: 10m, at_least: [100, 200, 300, 1000], required: 200, determined: 300}
      alike: {<<: *alike, at_least: [0.7, 0.9], required: 0.7}
      unusual: &unusual
        {count: flows, over: 10m, times_usual: true, at_least: 5, required: 5, if_known: true}
      fast: {count: flows, over: 1m, at_least: 300}
      suricata: {value: suricata, at_least: 1}
    signs: {of: [unusual, fast, suricata], alert: 1}  # with no history, the pace alone must show it
    learned: *learned
    roles: *roles

  # On the web, polling looks the same, so the pace must be one that no poller keeps.
  web-guessing:
    says: "{sources} sent {targets} the same small request on {ports} in {flows}"
    subject: *service
    among: *sessions
    yields_to: flood
    flows:
      when: {dst_port: [80, 443, 8000, 8080, 8443], packets: 4+, bytes: 0-10000, reply_bytes: 0-20000}
    rules:
      fast: {count: flows, over: 1m, at_least: [100, 200], required: 100}
      tries: {count: flows, over: 10m, at_least: [200, 300, 1000], required: 300, determined: 300}
      alike: {<<: *alike, at_least: [0.7, 0.9], required: 0.9}
      unusual: *unusual
      suricata: {value: suricata, at_least: 1}
    learned: *learned
    roles: *roles
