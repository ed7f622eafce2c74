# Settings for netsentinel-follow.service. Install as /etc/netsentinel/settings.yaml.
# docs/deploying.md explains `sensor`, and docs/tuning.md the rest.

sensor:
  # One of these three.
  follow: /opt/zeek/logs/current
  # follow: /var/log/suricata/eve.json
  # socket: /run/netsentinel/eve.sock

  # metrics: 9478
  keep: {incidents: 90d, logs: 14d}

# home: [10.0.0.0/8]
