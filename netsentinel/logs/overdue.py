"""Telling a file that has come late from the late rows that every log has."""

from collections import Counter

import numpy as np

from netsentinel.compiled import Array
from netsentinel.logs.rows import Origin

FEWEST, SHARE = 20, 0.9  # of a file's flows
STRAYS = 100  # one time in this many may be wild


class Overdue:
    """A row is late because its flow was still open. A file is overdue if its flows had ended `before` a time."""

    def __init__(self, before: int = 0) -> None:
        self._before = before
        self._flows: Counter[int] = Counter()
        self._ended: Counter[int] = Counter()
        self._earliest: dict[int, int] = {}

    def note(self, file: int, rows: Array) -> None:
        """The rows are of one origin."""
        if self._before and len(rows) and rows["origin"][0] != Origin.ALERT:
            ends = np.sort(rows["conn"]["start"] + rows["conn"]["duration"])
            self._flows[file] += len(ends)
            self._ended[file] += int(ends.searchsorted(self._before))
            self._earliest[file] = min(int(ends[len(ends) // STRAYS]), self._earliest.get(file, self._before))

    def since(self) -> int | None:
        """When the earliest of the overdue files begins."""
        late = (file for file, flows in self._flows.items() if self._ended[file] >= max(FEWEST, SHARE * flows))
        return min(map(self._earliest.__getitem__, late), default=None)
