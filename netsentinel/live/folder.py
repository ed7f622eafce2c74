"""The sensor's output folder: whose it is, and keeping it from filling the disk."""

import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from netsentinel.compiled import Array
from netsentinel.live.logfile import LogFile
from netsentinel.outputs import conn_log, notice_log
from netsentinel.outputs.files import CONNECTIONS, EVE, NOTICES
from netsentinel.settings.sensor import Keep
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.locks import locked
from netsentinel.support.permissions import shared_mode
from netsentinel.support.times import DAY, SECOND

MARK = ".netsentinel-sensor"
PARTS = 10  # of the size limit, to a file
RESERVE, RESERVE_SHARE = 1 << 30, 0.1  # conn.log leaves the smaller of these free, for alerts and checkpoints


class LogFolder:
    def __init__(self, path: Path, connections: bool) -> None:
        self.path, self._stack = path, ExitStack()
        with explaining_os_errors(about=path):
            self._claim()
        mode = shared_mode(path / EVE)
        self.eve, self.notices = LogFile(path / EVE, mode), LogFile(path / NOTICES, mode, notice_log.COLUMNS)
        self._connections = LogFile(path / CONNECTIONS, mode, conn_log.COLUMNS)
        self._logs = [self.eve, self.notices] + [self._connections] * connections
        self._rows = conn_log.Rows() if connections else None
        self._stack.callback(self.close_logs)
        for log in self._logs:
            log.mend()
        self._looked_at = {log: log.path.stat().st_mtime for log in self._logs}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def close_logs(self) -> None:
        for log in self._logs:
            log.close()

    def reopen(self) -> None:
        self.close_logs()
        for log in self._logs:
            log.write(b"")

    def add_connections(self, connections: Array) -> None:
        if self._rows:
            with explaining_os_errors(about=self.path):
                disk = shutil.disk_usage(self.path)
            if disk.free < min(RESERVE, RESERVE_SHARE * disk.total):
                raise NetSentinelError(f"the disk of {self.path} is nearly full")
            for text in self._rows.spell(connections):
                self._connections.write(text)

    def tidy(self, keep: Keep, now: float) -> None:
        """Rotate each log when the day changes or it has grown large, and delete what is too old or too much."""
        if keep.logs is None:
            return
        limit, day = keep.log_gigabytes * 1e9, DAY // SECOND
        with explaining_os_errors(about=self.path):
            self._prune(now - keep.logs / SECOND, limit * (1 - 1 / PARTS))
            for log in self._logs:
                log.write(b"")
                size, looked = log.path.stat().st_size, self._looked_at[log]
                if size > limit / PARTS or (time.time() // day != looked // day and _has_rows(log.path)):
                    log.rotate()
                self._looked_at[log] = time.time()
                log.write(b"")

    def _prune(self, before: float, limit: float) -> None:
        """To make room, old connections go before any alert."""
        total = 0
        for log in (self.eve, self.notices, self._connections):
            for path in sorted(log.rotated(), reverse=True):
                status = path.stat()
                is_old = status.st_mtime < before
                total += 0 if is_old else status.st_size
                if is_old or total > limit:
                    path.unlink()

    def _claim(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        theirs = [name for name in (EVE, NOTICES, CONNECTIONS) if os.path.lexists(self.path / name)]
        if theirs and not (self.path / MARK).exists():
            raise NetSentinelError(f"{self.path / theirs[0]} was not written by this sensor; choose another folder")
        self._stack.enter_context(locked(self.path / MARK))


def _has_rows(path: Path) -> bool:
    with path.open("rb") as file:
        return any(not line.startswith(b"#") for line in file)
