"""Telling systemd how the daemon is. Without systemd, nothing is sent."""

import contextlib
import os
import socket


def notify(**fields: object) -> None:
    """As in sd_notify(3). A message that cannot be sent at once is not worth a wait."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        message = "\n".join(f"{name.upper()}={value}" for name, value in fields.items())
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
