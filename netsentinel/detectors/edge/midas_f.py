"""MIDAS-F, from Bhatia, Liu, Hooi, Yoon, Shin and Faloutsos, "Real-Time Anomaly Detection in Edge Streams"
(TKDD 2022).

The paper merges every cell's current count into its total at the end of every tick. While a cell is left alone its
last score stays the same, so all the merges that it missed have a closed form, and are made when it is next used.
"""

import math

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.detectors.edge.kernel_detector import KernelDetector
from netsentinel.detectors.edge.midas import edge_keys
from netsentinel.detectors.sketch import MIN_FADE, bucket, move_to, new_cells, new_timeline, rebase

FILTERED_CELL = record_type(
    current="f8",
    total="f8",  # of past ticks only
    fade="f8",  # the timeline's fade and age when the total was last brought up to date
    age="f8",
    anomalous="?",  # whether its last score reached the threshold
)


@helper
def _merge(time: Record, cell: Record) -> None:
    """Make up for the ticks that have ended since the cell was last used."""
    if cell.anomalous:
        cell.total *= (time.age - 1) / (cell.age - 1)  # it gained its own mean at each, which keeps that mean
    else:
        cell.total += cell.current * (cell.fade - time.fade) / (1 - time.decay)  # a geometric series
    cell.fade, cell.age = time.fade, time.age


@helper
def _start_tick(time: Record, cells: Array) -> None:
    """Once in a long while, rescale every cell: before the unit overflows, and at the horizon."""
    if time.fade >= MIN_FADE and time.age <= time.horizon:
        rebase(time)
        return
    for cell in cells.flat:
        _merge(time, cell)
    factor = rebase(time)
    kept = 0.5 if time.age > time.horizon else 1.0
    time.age = 1 + (time.age - 1) * kept
    for cell in cells.flat:
        cell.current *= factor
        cell.total *= kept
        cell.fade, cell.age = time.fade, time.age


@helper
def _score_key(time: Record, sketch: Array, hashed: int, threshold: float) -> float:
    current = total = math.inf
    for row in range(len(sketch)):
        cell = sketch[row, bucket(hashed, row, sketch.shape[1])]
        if cell.fade != time.fade:
            _merge(time, cell)
        cell.current += time.unit
        current, total = min(current, cell.current), min(total, cell.total)
    past = time.age - 1
    score = (current * time.fade * past - total) ** 2 / (total * past) if total > 0 else 0.0
    for row in range(len(sketch)):
        sketch[row, bucket(hashed, row, sketch.shape[1])].anomalous = score >= threshold
    return score


@kernel
def _score(
    time: Record, sketches: Array, threshold: float, seed: int, src: Array, dst: Array, tick: Array, scores: Array
) -> None:
    for edge in range(len(scores)):
        if move_to(time, tick[edge]):
            _start_tick(time, sketches)
        keys = edge_keys(seed, src[edge], dst[edge])
        highest = 0.0
        for aspect in range(len(keys)):
            highest = max(highest, _score_key(time, sketches[aspect], keys[aspect], threshold))
        scores[edge] = highest


class MidasF(KernelDetector):
    """MIDAS-R that keeps what scored `threshold` or more out of its totals, so a long attack does not become usual.

    For the same reason a harmless jump in a rate goes on scoring high. A key with no past scores 0, and what is slow
    or steady is missed. Unlike the authors' program it merges and decays for every tick that has passed, and with a
    `horizon` it forgets what lies more than about that many ticks back.

    >>> import numpy as np
    >>> from netsentinel.detectors import Edges
    >>> tick = np.r_[1:101, np.repeat(np.r_[101:201], 50)]  # one edge a tick, then fifty a tick for as long again
    >>> scores = MidasF().score(Edges(np.zeros(5100, int), np.ones(5100, int), tick))
    >>> round(scores[99]), bool(scores[-1] > scores[149] > 1000)
    (0, True)
    """

    def __init__(
        self,
        *,
        rows: int = 2,
        buckets: int = 1024,
        decay: float = 0.5,
        threshold: float = 1000,
        horizon: int | None = None,
        seed: int = 0,
    ) -> None:
        if not (decay < 1 and threshold > 0):
            raise ValueError("decay must be below 1, and the threshold above 0")
        sketches = new_cells(3, rows, buckets, cell=FILTERED_CELL)
        super().__init__(_score, new_timeline(decay, horizon), sketches, float(threshold), seed)
