%YAML 1.1
---
# An entry to add to the `outputs` list of suricata.yaml. Including this file would replace that whole list.
outputs:
  - eve-log:
      enabled: yes
      filetype: unix_stream
      filename: /run/netsentinel/eve.sock
      community-id: true
      types:
        - flow
        - dns
        - tls
        - alert
