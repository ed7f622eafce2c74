"""Keeping two runs out of one folder."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from netsentinel.support.errors import NetSentinelError


@contextlib.contextmanager
def locked(path: Path, remedy: str = "stop it, or give this one a folder of its own") -> Iterator[None]:
    """SQLite's lock works on every system, and is never stale. The file stays empty, so a full disk is no obstacle."""
    path.touch(0o600)
    with contextlib.ExitStack() as stack:
        try:
            lock = stack.enter_context(contextlib.closing(sqlite3.connect(path.absolute(), timeout=0)))
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise NetSentinelError(f"another NetSentinel is running in {path.parent}; {remedy}") from None
            raise NetSentinelError(f"{path}: {error}") from None
        yield
