"""Distance detectors on random feature subsets, from Gao, Fan, Turaga, Verscheure, Meng, Su and Han, "Consensus
Extraction from Heterogeneous Detectors to Improve Performance over Network Traffic Anomaly Detection"
(INFOCOM 2011)."""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.detectors.base import Detector, Records
from netsentinel.detectors.record.features import LEVELS, check_widths
from netsentinel.detectors.record.memstream import MemStream


class Member(NamedTuple):
    numbers: Array  # the columns that it sees
    categories: Array
    detector: MemStream

    def score(self, batch: Records) -> Array:
        view = Records(batch.numbers[:, self.numbers], batch.categories[:, self.categories], batch.tick, batch.weights)
        return self.detector.score(view) / (len(self.numbers) + len(self.categories))


class Subspace(Detector[Records]):
    """Finds records that lie far from recent ones, as seen by many members that each know only some of the features.

    A member sees `features` of them (half by default), chosen at random. It scores a record by the mean distance to
    the nearest `neighbours` in its memory, in deviations for each feature. That suits tables in which a few features
    matter and many are noise. It misses bursts of ordinary records, and costs a search for every member.

    The paper's detectors see a whole table at once. These read a stream: each is a label-free `MemStream` with no
    encoder. The paper combines them by consensus; `score` takes their mean, and `member_scores` is for a consensus.

    >>> numbers = np.random.default_rng(1).normal(size=(500, 6))
    >>> numbers[400, 2] = 20
    >>> scores = Subspace(numbers=6, categories=0).score(Records(numbers, None, np.arange(500)))
    >>> int(scores.argmax())
    400
    """

    def __init__(
        self,
        numbers: int,
        categories: int,
        *,
        members: int = 20,
        features: int | None = None,
        memory: int = 256,
        neighbours: int = 3,
        levels: int = LEVELS,
        seed: int = 0,
    ) -> None:
        available = numbers + categories
        features = (available + 1) // 2 if features is None else features
        if members < 1 or not 1 <= features <= available:
            raise ValueError(f"there must be at least one member, each seeing between 1 and {available} features")
        self._widths = numbers, categories
        self.members: list[Member] = []
        rng = np.random.default_rng(seed)
        for _ in range(members):
            chosen = np.sort(rng.choice(available, features, replace=False))
            columns = chosen[chosen < numbers], chosen[chosen >= numbers] - numbers
            detector = MemStream(
                *map(len, columns), memory=memory, neighbours=neighbours, gamma=1, encoder="identity", levels=levels
            )
            self.members.append(Member(*columns, detector))

    def score(self, batch: Records) -> Array:
        check_widths(batch, self._widths)
        total = np.zeros(len(batch.tick))
        for member in self.members:
            total += member.score(batch)
        return total / len(self.members)

    def member_scores(self, batch: Records) -> Array:
        """Use in place of `score`, for a [row, member] matrix."""
        check_widths(batch, self._widths)
        return np.stack([member.score(batch) for member in self.members], axis=1)

    def state(self) -> dict[str, Array]:
        return {
            f"{index}.{name}": array
            for index, member in enumerate(self.members)
            for name, array in member.detector.state().items()
        }
