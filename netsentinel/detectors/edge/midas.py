"""MIDAS and MIDAS-R, from Bhatia, Hooi, Yoon, Shin and Faloutsos, "MIDAS: Microcluster-Based Detector of Anomalies
in Edge Streams" (AAAI 2020)."""

import math
from statistics import NormalDist

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.compiled.hashing import mix
from netsentinel.detectors.base import Edges
from netsentinel.detectors.edge.kernel_detector import KernelDetector
from netsentinel.detectors.sketch import add, advance, bucket, chi_squared, new_cells, new_timeline

# Plain MIDAS clears its current counts at every tick. A cell that knows its tick can do so when it is next used.
DATED_CELL = record_type(current="f8", total="f8", tick="i8")


@helper
def edge_keys(seed: int, src: int, dst: int) -> tuple[int, int, int]:
    """The hashes of the pair, the source and the destination."""
    source = mix(seed, src)
    return mix(source, dst), source, mix(seed, dst)


@helper
def _count(cell: Record, tick: int) -> None:
    cell.current = cell.current + 1 if cell.tick == tick else 1
    cell.total += 1
    cell.tick = tick


@helper
def _count_pair(time: Record, sketch: Array, hashed: int) -> tuple[float, float]:
    current = total = math.inf
    for row in range(len(sketch)):
        cell = sketch[row, bucket(hashed, row, sketch.shape[1])]
        _count(cell, time.tick)
        current, total = min(current, cell.current), min(total, cell.total)
    return current, total


@kernel
def _score_pairs(time: Record, sketch: Array, seed: int, src: Array, dst: Array, tick: Array, scores: Array) -> None:
    for edge in range(len(scores)):
        advance(time, sketch, tick[edge])
        current, total = _count_pair(time, sketch, edge_keys(seed, src[edge], dst[edge])[0])
        scores[edge] = chi_squared(current, total, time.age)


@kernel
def _score_excess(
    time: Record,
    sketch: Array,
    all_edges: Array,
    count_error: float,
    seed: int,
    src: Array,
    dst: Array,
    tick: Array,
    scores: Array,
) -> None:
    for edge in range(len(scores)):
        advance(time, sketch, tick[edge])
        current, total = _count_pair(time, sketch, edge_keys(seed, src[edge], dst[edge])[0])
        _count(all_edges[0], time.tick)
        current -= count_error * all_edges[0].current
        scores[edge] = chi_squared(current, total, time.age) if current * time.age > total else 0.0


@kernel
def _score_relations(
    time: Record, sketches: Array, seed: int, src: Array, dst: Array, tick: Array, scores: Array
) -> None:
    for edge in range(len(scores)):
        advance(time, sketches, tick[edge])
        keys = edge_keys(seed, src[edge], dst[edge])
        highest = 0.0
        for aspect in range(len(keys)):
            current, total = add(time, sketches[aspect], keys[aspect])
            highest = max(highest, chi_squared(current, total, time.age))
        scores[edge] = highest


class Midas(KernelDetector):
    """Finds sudden bursts of edges between one pair of hosts.

    It misses a scan or a flood from many sources, whose pairs do not repeat, and whatever is slow or steady. Unlike
    the authors' program it counts time from the first tick seen, and with a `horizon` it forgets what lies more than
    about that many ticks back.

    >>> tick = np.r_[1:101, np.full(50, 101)]  # one edge a tick, then fifty at once
    >>> scores = Midas().score(Edges(np.zeros(150, int), np.ones(150, int), tick))
    >>> round(scores[99]), round(scores[-1])
    (0, 1601)
    """

    def __init__(self, *, rows: int = 2, buckets: int = 1024, horizon: int | None = None, seed: int = 0) -> None:
        super().__init__(_score_pairs, new_timeline(1, horizon), new_cells(rows, buckets, cell=DATED_CELL), seed)


class GuaranteedMidas(KernelDetector):
    """MIDAS as a yes or no, which on a stream of steady rates flags under `false_positives` of the edges.

    The sketch is sized to overcount a pair by at most `count_error` of the tick's edges so far, and that much is
    taken off before scoring. So a pair with a smaller share of the tick is never flagged.

    The bound rests on the chi-squared approximation, which needs about five edges a pair in a tick, or a tick so busy
    that what is taken off absorbs one edge. In a thin stream of rare pairs nearly every edge is flagged: choose longer
    ticks. Real traffic is seldom steady, so rank its scores instead.

    >>> tick = np.r_[np.repeat(np.r_[1:101], 10), np.full(30, 101)]  # ten edges a tick, then thirty
    >>> flags = GuaranteedMidas(false_positives=0.01).flag(Edges(np.zeros(1030, int), np.ones(1030, int), tick))
    >>> int(flags[:1000].sum()), int(flags[1000:].sum())
    (0, 11)
    """

    def __init__(
        self, *, false_positives: float = 0.01, count_error: float = 0.003, horizon: int | None = None, seed: int = 0
    ) -> None:
        if not (0 < false_positives < 1 and 0 < count_error < 1):
            raise ValueError("false_positives and count_error must be above 0 and below 1")
        # The 1 - ε/2 quantile of chi-squared(1), whose root is a normal with ε/4 in each tail.
        self.threshold = NormalDist().inv_cdf(false_positives / 4) ** 2
        sketch = new_cells(math.ceil(math.log(2 / false_positives)), math.ceil(math.e / count_error), cell=DATED_CELL)
        self._all_edges = np.zeros(1, DATED_CELL)
        super().__init__(_score_excess, new_timeline(1, horizon), sketch, self._all_edges, count_error, seed)

    def flag(self, batch: Edges) -> Array:
        """Whether each edge's score passes `threshold`. Call this or `score` on a batch, not both."""
        return self.score(batch) > self.threshold

    def state(self) -> dict[str, Array]:
        return super().state() | {"all_edges": self._all_edges}


class MidasR(KernelDetector):
    """Finds sudden bursts of edges between a pair, from a source or to a destination.

    It sees scans and floods, and misses whatever is slow or steady. Unlike the authors' program it decays by the
    ticks that have passed, and with a `horizon` it forgets what lies more than about that many ticks back.

    >>> tick = np.r_[1:101, np.full(50, 101)]  # one edge a tick, then fifty at once
    >>> scores = MidasR().score(Edges(np.zeros(150, int), np.ones(150, int), tick))
    >>> round(scores[99]), round(scores[-1])
    (1, 1667)
    """

    def __init__(
        self, *, rows: int = 2, buckets: int = 1024, decay: float = 0.5, horizon: int | None = None, seed: int = 0
    ) -> None:
        super().__init__(_score_relations, new_timeline(decay, horizon), new_cells(3, rows, buckets), seed)
