"""Counting distinct things in bounded memory."""

from collections.abc import Sequence

import numpy as np

from netsentinel.compiled import Array

EXACT = 1 << 16  # every port of a host


class DistinctSet:
    """Keeps the smallest hashes. The count is exact up to EXACT, and beyond that is good to about 0.4%."""

    KEPT = ("_parts", "_waiting", "_ceiling")

    def __init__(self) -> None:
        self._parts = [np.empty(0, np.int64)]
        self._waiting = 0
        self._ceiling = np.iinfo(np.int64).max

    def add(self, hashes: Array) -> None:
        fresh = _without_runs(hashes[hashes <= self._ceiling])
        self._parts.append(fresh)
        self._waiting += len(fresh) + 16
        if self._waiting > len(self._parts[0]) + 256:
            self.hashes()

    def hashes(self) -> Array:
        kept = _without_runs(np.sort(np.concatenate(self._parts)))[: EXACT + 1].copy()
        self._parts, self._waiting = [kept], 0
        if len(kept) > EXACT:
            self._ceiling = kept[-1]
        return kept

    def count(self) -> int:
        kept = self.hashes()
        return len(kept) if len(kept) <= EXACT else max(EXACT + 1, round(EXACT / (int(kept[-1]) / 2**64 + 0.5)))


def union(sets: Sequence[DistinctSet]) -> DistinctSet:
    if len(sets) == 1:
        return sets[0]
    whole = DistinctSet()
    for each in sets:
        whole.add(each.hashes())
    return whole


def _without_runs(values: Array) -> Array:
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return values[changes]
