"""Counting distinct things in bounded memory."""

from collections.abc import Sequence

import numpy as np

from netsentinel.compiled import Array, kernel

EXACT = 1 << 16  # every port of a host
NONE, NO_CEILING = np.empty(0, np.int64), 2**63 - 1


class DistinctSet:
    """Keeps the smallest hashes. The count is exact up to EXACT, and beyond that is good to about 0.4%."""

    KEPT = ("_parts", "_waiting", "_ceiling")

    def __init__(self) -> None:
        self._parts, self._waiting, self._ceiling = [NONE], 0, NO_CEILING

    def add(self, hashes: Array) -> None:
        self._parts.append(fresh := self._thinned(hashes))
        self._waiting += len(fresh) + 16
        if self._waiting > len(self._parts[0]) + 256:
            self.hashes()

    def hashes(self) -> Array:
        if self._waiting:
            every = np.concatenate(self._parts)
            every.sort()
            self._parts, self._waiting = [kept := self._thinned(every)], 0
            if len(kept) > EXACT:
                self._parts, self._ceiling = [kept[: EXACT + 1].copy()], int(kept[EXACT])
        return self._parts[0]

    def count(self) -> int:
        kept = self.hashes()
        return len(kept) if len(kept) <= EXACT else max(EXACT + 1, round(EXACT / (int(kept[-1]) / 2**64 + 0.5)))

    def _thinned(self, hashes: Array) -> Array:
        kept = np.empty(len(hashes), np.int64)
        return kept[: _thin(hashes, self._ceiling, kept)].copy()


def union(sets: Sequence[DistinctSet]) -> DistinctSet:
    if len(sets) == 1:
        return sets[0]
    whole = DistinctSet()
    for each in sets:
        whole.add(each.hashes())
    return whole


@kernel
def _thin(hashes: Array, ceiling: int, kept: Array) -> int:
    """Keep those that are neither above the ceiling nor the same as the one before, and count them."""
    count = 0
    for row in range(len(hashes)):
        kept[count] = hashes[row]
        count += (hashes[row] <= ceiling) & (row == 0 or hashes[row] != hashes[row - 1])
    return count
