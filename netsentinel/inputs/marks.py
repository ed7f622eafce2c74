"""Knowing a file again by how it begins, after it has been renamed, compressed or added to."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


class Mark(NamedTuple):
    length: int  # of the file's head: all of a small file
    digest: str
    key: str  # the digest of as much of the head as is a power of two, so that a search has few lengths to try

    @classmethod
    def of(cls, head: bytes) -> "Mark":
        return cls(len(head), digest(head), digest(head[: 1 << len(head).bit_length() >> 1]))


class Marks:
    def __init__(self, marks: Iterable[Mark] = ()) -> None:
        self._by_key: defaultdict[str, set[Mark]] = defaultdict(set)
        for mark in marks:
            self.add(mark)

    def add(self, mark: Mark) -> None:
        self._by_key[mark.key].add(mark)

    def of_beginnings(self, head: bytes) -> set[Mark]:
        """The marks of the files that a file with this head may once have been."""
        keys = [digest(head[: 1 << power]) for power in range(len(head).bit_length())] if self._by_key else []
        near = [mark for key in keys for mark in self._by_key.get(key, ())]
        return {mark for mark in near if digest(head[: mark.length]) == mark.digest}
