"""MStream, from Bhatia, Jain, Li, Kumar and Hooi, "MStream: Fast Anomaly Detection in Multi-Aspect Streams"
(WWW 2021)."""

import math
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel
from netsentinel.compiled.hashing import mix, pick
from netsentinel.detectors.base import Detector, Records
from netsentinel.detectors.encoders.encoder import Encoder
from netsentinel.detectors.encoders.layer import Layer, new_layer, project
from netsentinel.detectors.record.features import check_widths, runs
from netsentinel.detectors.sketch import add, add_to_cell, advance, chi_squared, new_cells, new_timeline


class Model(NamedTuple):
    time: Record
    sketches: Array  # one for each number, then for each category, then for the whole record
    low: Array  # of each number so far
    high: Array
    planes: Layer  # a group of random planes for each row of the record's sketch
    bits: int  # planes in a group
    seed: int


@helper
def _excess(counts: tuple[float, float], age: float) -> float:
    current, total = counts
    return chi_squared(current, total, age) if current * age > total else 0.0


@helper
def _scale(numbers: Array, low: Array, high: Array, scaled: Array) -> None:
    """To between 0 and 1, by the range so far."""
    for feature in range(len(numbers)):
        number = numbers[feature]
        if not low[feature] <= number <= high[feature]:
            low[feature], high[feature] = min(low[feature], number), max(high[feature], number)
        offset = number - low[feature]
        scaled[feature] = offset / (high[feature] - low[feature]) if offset else 0.0


@helper
def _count_record(model: Model, categories_hash: int) -> tuple[float, float]:
    """Records share a bucket when their categories are equal and their numbers lie on the same sides of the planes."""
    project(model.planes)
    sketch, sides = model.sketches[-1], model.planes.code
    current = total = math.inf
    for row in range(len(sketch)):
        signs = 0
        for bit in range(model.bits):
            signs |= (sides[np.uint64(row * model.bits + bit)] >= 0) << bit
        bucket = np.uint32(pick(mix(categories_hash, row), sketch.shape[1]) + signs) % np.uint32(sketch.shape[1])
        in_cell = add_to_cell(model.time, sketch[row, bucket])
        current, total = min(current, in_cell[0]), min(total, in_cell[1])
    return current, total


@kernel
def _score(model: Model, numbers: Array, categories: Array, tick: Array, sums: Array, parts: Array) -> None:
    """`parts` has a row for each record, or a single row that they all overwrite."""
    time, sketches, scaled = model.time, model.sketches, model.planes.inputs
    for row in range(len(sums)):
        advance(time, sketches, tick[row])
        terms, summed, together = parts[min(row, len(parts) - 1)], 0.0, model.seed
        _scale(numbers[row], model.low, model.high, scaled)
        for feature in range(len(scaled)):
            cell = sketches[feature, 0, np.uint32(scaled[feature] * (sketches.shape[2] - 1))]
            terms[feature] = term = _excess(add_to_cell(time, cell), time.age)
            summed += term
        for feature in range(categories.shape[1]):
            hashed, aspect = mix(model.seed + feature, categories[row, feature]), len(scaled) + feature
            terms[aspect] = term = _excess(add(time, sketches[aspect], hashed), time.age)
            summed += term
            together ^= hashed
        terms[-1] = term = _excess(_count_record(model, together), time.age)
        sums[row] = summed + term


class Explained(NamedTuple):
    """Each score is log(1 + the sum of its parts)."""

    scores: Array
    parts: Array  # [row, aspect]: each number, each category, and the whole record


class MStream(Detector[Records]):
    """Finds bursts of records that are alike, in any one feature or in all of them together.

    It sees a flood from forged sources, which share everything but their address. It misses lone oddities, and
    scores 0 throughout the first tick. An `encoder` from `fit_encoder(..., detector="mstream")` reduces the numbers
    first, which makes it MStream-PCA, -IB or -AE.

    Unlike the authors' program it decays by the ticks that have passed, and a negative number takes the logarithm
    of its size and keeps its sign. An encoder standardises by the rows it was fitted to, not by the whole stream.
    `horizon` is as for `MidasR`.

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
        *,
        rows: int = 2,
        buckets: int = 1024,
        decay: float = 0.6,
        horizon: int | None = None,
        encoder: Encoder | None = None,
        seed: int = 0,
    ) -> None:
        self._widths, self._encoder = (numbers, categories), encoder
        if encoder is not None:
            if not isinstance(encoder, Encoder):
                raise TypeError('the encoder must come from fit_encoder(..., detector="mstream") or Encoder.load')
            encoder.check_inputs(numbers)
            numbers = encoder.width
        self._time = new_timeline(decay, horizon)
        sketches = new_cells(numbers + categories + 1, rows, buckets)
        bits = math.ceil(math.log2(buckets))
        planes = new_layer(np.random.default_rng(seed).standard_normal((numbers, rows * bits)))
        low, high = np.full(numbers, math.inf), np.full(numbers, -math.inf)
        self._model = Model(self._time[0], sketches, low, high, planes, bits, seed)

    def score(self, batch: Records) -> Array:
        return self._run(batch, None)

    def explain(self, batch: Records) -> Explained:
        """Use in place of `score`, to learn also what each feature added.

        An encoder mixes the numbers, so theirs is then an estimate: see `Encoder.share_out`.

        >>> numbers = np.column_stack([np.arange(60) % 5, np.r_[np.arange(50) % 5, [9] * 10]])
        >>> explained = MStream(2, 0).explain(Records(numbers, None, np.arange(60).clip(0, 50) // 5))
        >>> int(explained.parts[-1, :2].argmax())
        1
        """
        parts = np.empty((len(batch.tick), len(self._model.sketches)))
        scores = self._run(batch, parts)
        if self._encoder:
            of_code, others = np.hsplit(parts, [self._encoder.width])
            parts = np.hstack([self._encoder.share_out(batch.numbers, of_code), others])
        return Explained(scores, parts)

    def state(self) -> dict[str, Array]:
        return {"time": self._time, "sketches": self._model.sketches, "low": self._model.low, "high": self._model.high}

    def _run(self, batch: Records, parts: Array | None) -> Array:
        check_widths(batch, self._widths)
        sums, unwanted = np.empty(len(batch.tick)), np.empty((1, len(self._model.sketches)))
        for run in runs(0, len(sums), self._widths[0]):
            numbers = self._encoder.encode(batch.numbers[run]) if self._encoder else batch.numbers[run]
            kept = unwanted if parts is None else parts[run]
            _score(self._model, _signed_log(numbers), batch.categories[run], batch.tick[run], sums[run], kept)
        return np.log1p(sums, out=sums)


def _signed_log(numbers: Array) -> Array:
    logs = np.abs(numbers)
    return np.copysign(np.log1p(logs, out=logs), numbers, out=logs)
