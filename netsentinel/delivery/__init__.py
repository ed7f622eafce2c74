"""Sending alerts from the store to syslog, OpenSearch, webhooks, files and plugins.

Only `settings` is imported by a command that sends nothing.
"""
