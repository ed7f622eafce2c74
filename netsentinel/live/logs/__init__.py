"""Logs that are being written, in files or to a socket, as a live source."""
