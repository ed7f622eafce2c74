"""Signals as requests, which the daemon heeds between batches."""

import signal
from collections.abc import Callable
from typing import Any, Self


class Signals:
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
