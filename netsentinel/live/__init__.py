"""The sensor: live sources, and the daemon that keeps a pipeline running on them."""
