"""Telling a file that has come late from the late rows that every log has."""

from collections import Counter, defaultdict

import numpy as np

from netsentinel.compiled import Array
from netsentinel.logs.rows import Origin
from netsentinel.support.times import MINUTE

FEWEST = 20  # flows
# A file is overdue if such a share of its flows had ended by so long before. No usual timeout is as long as the second.
LATENESS, SHARES = np.array([0, 15 * MINUTE]), np.array([0.9, 0.2])
STRAYS = 100  # one time in this many may be wild


class Overdue:
    """A row is late because its flow was still open. A file is overdue if its flows had ended `before` a time."""

    def __init__(self, before: int = 0) -> None:
        self._before = before
        self._flows: Counter[int] = Counter()
        self._ended: dict[int, Array] = defaultdict(lambda: np.zeros(len(LATENESS), np.int64))
        self._earliest: dict[int, int] = {}

    def note(self, file: int, rows: Array) -> None:
        """The rows are of one origin."""
        if self._before and len(rows) and rows["origin"][0] != Origin.ALERT:
            ends = np.sort(rows["conn"]["start"] + rows["conn"]["duration"])
            self._flows[file] += len(ends)
            self._ended[file] += ends.searchsorted(self._before - LATENESS)
            self._earliest[file] = min(int(ends[len(ends) // STRAYS]), self._earliest.get(file, self._before))

    def since(self) -> int | None:
        """When the earliest of the overdue files begins."""
        return min((time for file, time in self._earliest.items() if self._is_overdue(file)), default=None)

    def _is_overdue(self, file: int) -> bool:
        return bool((self._ended[file] >= np.maximum(FEWEST, SHARES * self._flows[file])).any())
