"""Suricata's EVE over a Unix socket, as a live source.

Suricata drops an event that it cannot send at once, so a thread of our own does nothing but receive.
"""

import contextlib
import errno
import selectors
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from netsentinel.flows.source import Batch, Intake
from netsentinel.live.logs.feeds import BACKLOG, Feed, FeedSource
from netsentinel.live.source import PATIENCE
from netsentinel.logs.lines import MAX_LINE, Lines
from netsentinel.support.errors import NetSentinelError, explaining_os_errors

MAX_UNREAD = 1 << 27  # bytes, over all senders
MAX_SENDERS = 256
REFUSED = f"connections refused, with {MAX_SENDERS} open"


class Sender(Feed):
    """The bytes that have come over one connection."""

    def __init__(self, intake: Intake) -> None:
        super().__init__(intake)
        self.unread, self.has_left, self.is_in_line = bytearray(), False, False
        self._lines, self._lock = Lines(self, intake.skipped), threading.Lock()

    def add(self, data: bytes) -> None:
        with self._lock:
            self.unread += data

    def fill(self, buffer: memoryview) -> int:
        with self._lock:
            count = min(len(buffer), len(self.unread))
            buffer[:count] = self.unread[:count]
            del self.unread[:count]
        return count

    def has_backlog(self) -> bool:
        return len(self.unread) > BACKLOG

    def next_piece(self) -> bytearray | None:
        if self._lines.is_endless:
            self.is_in_line = True
            self._lines = Lines(self, self._intake.skipped)
        return next(iter(self._lines), None) if self.unread else None

    def is_done(self) -> bool:
        done = self.has_left and not self.unread and not self.waiting and not len(self.halves)
        self._intake.skipped["cut off"] += done and bool(self._lines.rest)
        return done


class Listener(FeedSource):
    def __init__(self, path: Path, datagrams: bool = False) -> None:
        super().__init__(str(path))
        kind = socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM
        self._filetype = "unix_dgram" if datagrams else "unix_stream"
        self._socket = self._stack.enter_context(socket.socket(socket.AF_UNIX, kind))
        with explaining_os_errors(about=path):
            _clear_stale(path, kind)
            self._socket.bind(str(path))
            self._stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o660)
        self._selector = self._stack.enter_context(selectors.DefaultSelector())
        self._senders = [Sender(self.intake)] if datagrams else []
        self._selector.register(self._socket, selectors.EVENT_READ, self._senders[0] if datagrams else None)
        self._stopping = threading.Event()
        self.intake.noted[REFUSED] = 0  # so that the other thread adds no key while this one reads them
        # At once: until then events are dropped, and a second sensor would take the socket for a stale one.
        if not datagrams:
            self._socket.listen(MAX_SENDERS)
        self._stack.callback(self._hang_up)
        self._receiving = self._stack.enter_context(ThreadPoolExecutor(1, "receive")).submit(self._receive)
        self._stack.callback(self._stopping.set)

    def feeds(self) -> Sequence[Sender]:
        return self._senders.copy()

    def finish(self) -> Iterator[Batch]:
        self._stopping.set()
        self._receiving.result()
        while any(sender.unread for sender in self._senders):
            yield from self._read()
        yield from self.flush()

    def _read(self) -> Iterator[Batch]:
        if self._receiving.done():
            self._receiving.result()
        self.troubles = {}
        if not (self.received and self._senders):
            self.troubles["socket"] = f"waiting for Suricata to send to {self.name} (filetype: {self._filetype})"
        if self._is_full():
            self.troubles["socket"] = "events come faster than they are read, so Suricata will drop some"
        yield from super()._read()
        for sender in filter(Sender.is_done, self.feeds()):
            self._senders.remove(sender)

    def _is_full(self) -> bool:
        return sum(len(sender.unread) for sender in self.feeds()) > MAX_UNREAD

    def _receive(self) -> None:
        while not self._stopping.is_set():
            if self._is_full():
                self._stopping.wait(PATIENCE)
            else:
                self._serve(PATIENCE)
        for _ in range(MAX_SENDERS):  # what the kernel still holds
            self._serve(0)

    def _serve(self, timeout: float) -> None:
        for key, _ in self._selector.select(timeout):
            connection, sender = key.fileobj, key.data
            assert isinstance(connection, socket.socket)
            if not sender:
                self._accept(connection.accept()[0])
            elif data := connection.recv(MAX_LINE // 8):
                sender.add(data if connection is not self._socket or data.endswith(b"\n") else data + b"\n")
            elif connection is not self._socket:
                self._selector.unregister(connection)
                connection.close()
                sender.has_left = True

    def _accept(self, connection: socket.socket) -> None:
        if len(self._selector.get_map()) > MAX_SENDERS:
            self.intake.noted[REFUSED] += 1
            connection.close()
        else:
            self._senders.append(sender := Sender(self.intake))
            self._selector.register(connection, selectors.EVENT_READ, sender)

    def _hang_up(self) -> None:
        for key in list(self._selector.get_map().values()):
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()


def _clear_stale(path: Path, kind: int) -> None:
    """Remove a socket that nobody listens on, as a killed daemon leaves. Nothing else is ours to remove."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX, kind) as probe, contextlib.suppress(FileNotFoundError):
            probe.setblocking(False)
            if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
                raise NetSentinelError(f"another program is listening on {path}; choose another path")
            path.unlink()
    elif path.exists():
        raise NetSentinelError(f"{path} exists and is not a socket; to read a log file, use --follow")
