"""Putting events in clock order in bounded memory. A log is written as flows end, hours out of order."""

import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.records import EVENT, join_events

RUN = 262_144  # events sorted in memory at once


def _sorted(parts: list[Array]) -> Array:
    events = join_events(parts)
    return events.take(np.argsort(events["clock"], kind="stable"))


class _Run:
    """Sorted events in the spill file, of which a few are in memory."""

    def __init__(self, file: IO[bytes], events: Array) -> None:
        self._file, self._at, self.unread = file, file.tell(), len(events)
        file.write(events.view(np.uint8).data)
        self.held = np.empty(0, EVENT)

    def top_up(self, count: int) -> None:
        count = min(count - len(self.held), self.unread)
        if count > 0:
            self._file.seek(self._at)
            data = self._file.read(count * EVENT.itemsize)
            self.held = np.frombuffer(self.held.tobytes() + data, EVENT)
            self._at, self.unread = self._at + len(data), self.unread - count

    def take(self, clock: int, inclusive: bool) -> Array:
        count = np.searchsorted(self.held["clock"], clock, "right" if inclusive else "left")
        taken, self.held = self.held[:count], self.held[count:]
        return taken


class Sorter:
    """A stable external merge sort: events with the same clock keep the order in which they were added."""

    def __init__(self, file: IO[bytes], run: int = RUN) -> None:
        self._file, self._run = file, run
        self._runs: list[_Run] = []
        self._parts: list[Array] = []
        self.total = 0

    @staticmethod
    def spill_file() -> IO[bytes]:
        return tempfile.TemporaryFile(prefix="netsentinel-")

    def add(self, events: Array) -> None:
        self._parts.append(events)
        self.total += len(events)
        if sum(map(len, self._parts)) >= self._run:
            self._spill()

    def __iter__(self) -> Iterator[Array]:
        if self._parts and not self._runs:
            yield _sorted(self._parts)
        elif self._runs:
            self._spill()
            yield from self._merge()

    def _spill(self) -> None:
        if self._parts:
            self._runs.append(_Run(self._file, _sorted(self._parts)))
            self._parts = []

    def _merge(self) -> Iterator[Array]:
        runs = self._runs
        while runs := [run for run in runs if run.unread or len(run.held)]:
            for run in runs:
                run.top_up(max(self._run // len(runs), self._run // 256, 1))
            # Everything up to the earliest of the runs' last held events can go out.
            clock, earliest = min((int(run.held["clock"][-1]), number) for number, run in enumerate(runs))
            yield _sorted([run.take(clock, inclusive=number <= earliest) for number, run in enumerate(runs)])
