"""MIDAS-R, from Bhatia, Hooi, Yoon, Shin and Faloutsos, "MIDAS: Microcluster-Based Detector of Anomalies in
Edge Streams" (AAAI 2020)."""

import numpy as np

from netsentinel.compiled import Array, Record, kernel
from netsentinel.compiled.hashing import mix
from netsentinel.detectors.base import Detector, Edges
from netsentinel.detectors.sketch import add, advance, chi_squared, new_cells, new_timeline


@kernel
def _score(time: Record, sketches: Array, seed: int, src: Array, dst: Array, tick: Array, scores: Array) -> None:
    for row in range(len(scores)):
        advance(time, sketches, tick[row])
        source = mix(seed, src[row])
        keys = mix(source, dst[row]), source, mix(seed, dst[row])
        highest = 0.0
        for aspect in range(len(keys)):
            current, total = add(time, sketches[aspect], keys[aspect])
            highest = max(highest, chi_squared(current, total, time.age))
        scores[row] = highest


class MidasR(Detector[Edges]):
    """Finds sudden bursts of edges between a pair, from a source or to a destination.

    It sees scans and floods, and misses whatever is slow or steady. Unlike the authors' program it decays by the
    ticks that have passed, and with a `horizon` it forgets what lies more than about that many ticks back.

    >>> tick = np.r_[1:101, np.full(50, 101)]  # one edge a tick, then fifty at once
    >>> scores = MidasR().score(Edges(np.zeros(150, int), np.ones(150, int), tick))
    >>> round(scores[99]), round(scores[-1])
    (1, 1668)
    """

    def __init__(
        self, rows: int = 2, buckets: int = 1024, decay: float = 0.5, horizon: int | None = None, seed: int = 0
    ) -> None:
        self._seed = seed
        self._time = new_timeline(decay, horizon)
        self._sketches = new_cells(3, rows, buckets)

    def score(self, batch: Edges) -> Array:
        scores = np.empty(len(batch.tick))
        _score(self._time[0], self._sketches, self._seed, batch.src, batch.dst, batch.tick, scores)
        return scores

    def state(self) -> dict[str, Array]:
        return {"time": self._time, "sketches": self._sketches}
