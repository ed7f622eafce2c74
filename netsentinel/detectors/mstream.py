"""MStream, from Bhatia, Jain, Li, Kumar and Hooi, "MStream: Fast Anomaly Detection in Multi-Aspect Streams"
(WWW 2021)."""

import math
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.compiled.hashing import mix, pick
from netsentinel.detectors.base import Detector, Records
from netsentinel.detectors.sketch import add, add_to_cell, advance, chi_squared, new_cells, new_timeline

RANGE = record_type(low="f8", high="f8")


class Model(NamedTuple):
    time: Record
    sketches: Array  # one for each number, then for each category, then for the whole record
    ranges: Array  # of each number so far
    planes: Array  # [number, plane]: a group of random planes for each row of the record's sketch
    sides: Array  # the current record's projection on each plane
    seed: int


@helper
def _excess(counts: tuple[float, float], age: float) -> float:
    current, total = counts
    return chi_squared(current, total, age) if current * age > total else 0.0


@helper
def _score_numbers(model: Model, numbers: Array) -> float:
    summed = 0.0
    for plane in range(len(model.sides)):
        model.sides[plane] = 0
    for feature in range(len(numbers)):
        seen, number = model.ranges[feature], numbers[feature]
        seen.low, seen.high = min(seen.low, number), max(seen.high, number)
        scaled = (number - seen.low) / (seen.high - seen.low) if seen.high > seen.low else 0.0
        cell = model.sketches[feature, 0, np.uint64(scaled * (model.sketches.shape[2] - 1))]
        summed += _excess(add_to_cell(model.time, cell), model.time.age)
        for plane in range(len(model.sides)):
            model.sides[plane] += scaled * model.planes[feature, plane]
    return summed


@helper
def _score_record(model: Model, categories_hash: int) -> float:
    """Records share a bucket when their categories are equal and their numbers lie on the same sides."""
    sketch = model.sketches[-1]
    bits = len(model.sides) // len(sketch)
    current = total = math.inf
    for row in range(len(sketch)):
        signs = 0
        for bit in range(bits):
            signs |= (model.sides[np.uint64(row * bits + bit)] >= 0) << bit
        bucket = np.uint32(pick(mix(categories_hash, row), sketch.shape[1]) + signs) % np.uint32(sketch.shape[1])
        in_cell = add_to_cell(model.time, sketch[row, bucket])
        current, total = min(current, in_cell[0]), min(total, in_cell[1])
    return _excess((current, total), model.time.age)


@kernel
def _score(model: Model, numbers: Array, categories: Array, tick: Array, sums: Array) -> None:
    for row in range(len(sums)):
        advance(model.time, model.sketches, tick[row])
        summed, together = _score_numbers(model, numbers[row]), model.seed
        for feature in range(categories.shape[1]):
            hashed = mix(model.seed + feature, categories[row, feature])
            summed += _excess(add(model.time, model.sketches[numbers.shape[1] + feature], hashed), model.time.age)
            together ^= hashed
        sums[row] = summed + _score_record(model, together)


class MStream(Detector[Records]):
    """Finds bursts of records that are alike, in any one feature or in all of them together.

    It sees a flood from forged sources, which share everything but their address, and misses lone oddities. A
    negative number takes the logarithm of its size and keeps its sign. `horizon` is as for `MidasR`.

    >>> rng = np.random.default_rng(1)
    >>> sizes, ports = rng.integers(40, 1500, (1100, 1)), rng.integers(0, 20, (1100, 1))
    >>> sizes[1000:], ports[1000:] = 60, 7  # a hundred ticks of variety, then a burst of one kind
    >>> scores = MStream(numbers=1, categories=1).score(Records(sizes, ports, np.arange(1100).clip(0, 1000) // 10))
    >>> bool(scores[1020:].min() > scores[:1000].max())
    True
    """

    def __init__(
        self,
        numbers: int,
        categories: int,
        rows: int = 2,
        buckets: int = 1024,
        decay: float = 0.6,
        horizon: int | None = None,
        seed: int = 0,
    ) -> None:
        self._widths = numbers, categories
        self._time = new_timeline(decay, horizon)
        sketches = new_cells(numbers + categories + 1, rows, buckets)
        planes = np.random.default_rng(seed).standard_normal((numbers, rows * math.ceil(math.log2(buckets))))
        ranges = np.array([(math.inf, -math.inf)] * numbers, RANGE)
        self._model = Model(self._time[0], sketches, ranges, planes, np.empty(planes.shape[1]), seed)

    def score(self, batch: Records) -> Array:
        if (batch.numbers.shape[1], batch.categories.shape[1]) != self._widths:
            raise ValueError("each record must have {} numbers and {} categories".format(*self._widths))
        sums = np.empty(len(batch.tick))
        logs = np.copysign(np.log1p(np.abs(batch.numbers)), batch.numbers)
        _score(self._model, logs, batch.categories, batch.tick, sums)
        return np.log1p(sums, out=sums)

    def state(self) -> dict[str, Array]:
        return {"time": self._time, "sketches": self._model.sketches, "ranges": self._model.ranges}
