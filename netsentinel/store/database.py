"""Opening the SQLite file, and transactions on it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from netsentinel.store.schema import APPLICATION, FORMAT, SCHEMA
from netsentinel.support.errors import NetSentinelError

PATIENCE = 60  # seconds to wait for another process's write


class Database:
    """For one thread. With a write-ahead log, readers and the one writer never wait for each other."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with suppress(FileExistsError):  # SQLite gives its other files the same permissions
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with self._explaining():
            self._connection = sqlite3.connect(path.absolute(), timeout=PATIENCE, isolation_level=None)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def run(self, sql: str, *values: object) -> list[Any]:
        with self._explaining():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing, and one view of the data. Inside another, it is part of that one."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def counter(self, name: str) -> int:
        return self.value("SELECT value FROM counters WHERE name = ?", name) or 0

    def advance(self, name: str) -> int:
        """The counter's next value. None is given out twice, whatever is deleted."""
        self.run("INSERT INTO counters VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET value = value + 1", name)
        return self.counter(name)

    def _prepare(self) -> None:
        self.run("PRAGMA foreign_keys = ON")
        if self._is_blank():
            self._use_log()
            with self.transaction():
                if self._is_blank():  # another process may have come first
                    for statement in SCHEMA.split(";\n"):
                        self.run(statement)
                    self.run(f"PRAGMA application_id = {APPLICATION}")
                    self.run(f"PRAGMA user_version = {FORMAT}")
        if self.value("PRAGMA application_id") != APPLICATION:
            raise NetSentinelError(f"{self.path} was not written by NetSentinel; choose another state folder")
        if (found := self.value("PRAGMA user_version")) > FORMAT:
            raise NetSentinelError(f"{self.path} is from a newer NetSentinel (format {found}, not {FORMAT}); upgrade")

    def _is_blank(self) -> bool:
        return not self.value("SELECT count(*) FROM sqlite_master")

    def _use_log(self) -> None:
        """The one step at which SQLite does not wait for other processes by itself."""
        deadline = time.monotonic() + PATIENCE
        with self._explaining():
            while True:
                try:
                    self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeEncodeError) as error:
            raise NetSentinelError(f"{self.path}: {error}") from error
