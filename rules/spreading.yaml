behaviour: spreading
number: 9
attack: T1021
category: Potentially Bad Traffic
severity: 1
resembles: A new management, backup or monitoring server; an administrator's script; updates shared between desktops.

panels:
  # Unlike a sweep it gets through, because it knows where the hosts are. It needs two hours of history.
  spreading:
    says: "{sources} began to connect to {targets} on {ports}"
    subject: [src, proto, dst_port]
    among:
      when: {direction: internal, proto: tcp, outcome: completed, opens: true, midstream: false}
    rules:
      # A desktop uses a few servers of each kind.
      hosts: {distinct: dst, over: 1h, at_least: [10, 15, 50], required: 15}
      unusual: {distinct: dst, over: 1h, times_usual: true, at_least: [4, 10], required: 4}
      # SSH, Telnet, RPC, SMB, RDP, ADB, VNC and WinRM.
      remote-access: {holds: {when: {dst_port: [22-23, 135, 139, 445, 3389, 5555, 5900, 5985-5986]}}, says: a port for remote access}
      suricata: {value: suricata, at_least: 1}
    signs: {of: [remote-access, suricata], alert: 1}
    learned: [midas-r, anoedge-l, anograph, mstream, memstream]
    roles: {scanner: .inf, backup: 20, proxy: 20}
