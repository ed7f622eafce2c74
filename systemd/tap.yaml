# Settings for netsentinel-tap.service. Install as /etc/netsentinel/settings.yaml.
# docs/deploying.md explains `sensor`, and docs/tuning.md the rest.

sensor:
  interfaces: [eth1]
  # filter: not host 10.1.2.20
  # metrics: 9478
  keep: {incidents: 90d, logs: 14d, log_gigabytes: 10}

# home: [10.0.0.0/8]
