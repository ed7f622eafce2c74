"""Between the daemon and whatever runs it: signals come in, and word of its state goes out to systemd."""

import contextlib
import os
import signal
import socket
from collections.abc import Callable
from typing import Any, Self


class Signals:
    """Requests, which the daemon heeds between batches."""

    def __init__(self) -> None:
        self.stop = self.reload = False
        self.is_starting = True  # there is nothing to save yet, and compiling is long to wait for
        self._earlier: dict[int, Callable[[int, Any], Any] | int | None] = {}

    def __enter__(self) -> Self:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            self._earlier[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def _note(self, number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            self.reload = True
        else:
            self.stop = True
            if self.is_starting:
                raise SystemExit(0)


def notify(**fields: object) -> None:
    """As in sd_notify(3), if systemd is there. A message that cannot be sent at once is not worth a wait."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        message = "\n".join(f"{name.upper()}={value}" for name, value in fields.items())
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
