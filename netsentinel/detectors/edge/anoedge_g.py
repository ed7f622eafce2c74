"""AnoEdge-G, from Bhatia, Wadhwa, Kawaguchi, Shah, Yu and Hooi, "Sketch-Based Anomaly Detection in Streaming Graphs"
(KDD 2023).

The count in a search's first cell has no bearing on which lines it adds. So when an edge falls in the same cell as
the one before, the last search's blocks are scored again instead of being found again.
"""

import math

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.detectors.edge.dense_search import grow, start_at
from netsentinel.detectors.edge.higher_order import (
    COLUMNS,
    ROWS,
    block_strength,
    decay_to,
    insert,
    locate,
    new_matrices,
    strength,
)
from netsentinel.detectors.edge.kernel_detector import KernelDetector
from netsentinel.detectors.sketch import new_timeline


def _new_searches(count: int, steps: int) -> Array:
    search = record_type(
        row="i8",
        column="i8",
        growing="?",
        best="f8",  # the highest strength
        # The blocks that were denser than all before. No other can be the densest, however the first cell grows.
        kept="i8",
        mass=("f8", (steps,)),
        area=("i8", (steps,)),
    )
    return np.zeros(count, search)


@helper
def _keep_if_denser(search: Record, block: Record) -> None:
    """Writes every block and counts only a denser one, because a branch here could not be predicted."""
    search.mass[search.kept], search.area[search.kept] = block.mass, block.lines[ROWS] * block.lines[COLUMNS]
    found = block_strength(block)
    search.kept += found > search.best
    search.best = max(search.best, found)


@helper
def _begin(search: Record, matrix: Record, row: int, column: int) -> None:
    search.row, search.column, search.growing, search.best, search.kept = row, column, True, 0, 0
    start_at(matrix, row, column)
    _keep_if_denser(search, matrix.block)


@helper
def _repeat(search: Record, amount: float) -> None:
    """The first cell has grown. That favours small blocks, so those after the densest are out for good."""
    best, densest = 0.0, 0
    for step in range(search.kept):
        search.mass[step] += amount
        found = strength(search.mass[step], search.area[step], 1)
        if found > best:
            best, densest = found, step
    search.best, search.kept = best, densest + 1


@helper
def _finish(searches: Array, matrices: Array) -> float:
    """The least of the searches' results. They take turns, so that the processor can overlap their steps."""
    growing = True
    while growing:
        growing, least = False, math.inf
        for index in range(len(matrices)):
            search, matrix = searches[index], matrices[index]
            if search.growing:
                search.growing = grow(matrix, search.best)
                _keep_if_denser(search, matrix.block)
                growing |= search.growing
            least = min(least, search.best)
    return least


@kernel
def _score(
    time: Record, matrices: Array, searches: Array, seed: int, src: Array, dst: Array, tick: Array, scores: Array
) -> None:
    for edge in range(len(scores)):
        rescaled = decay_to(time, matrices, tick[edge])
        for index in range(len(matrices)):
            search, matrix = searches[index], matrices[index]
            row, column = locate(matrices, index, seed, src[edge], dst[edge])
            insert(matrix, row, column, time.unit)
            if search.kept and search.row == row and search.column == column and not rescaled:
                _repeat(search, time.unit)
            else:
                _begin(search, matrix, row, column)
        scores[edge] = math.sqrt(_finish(searches, matrices)) * time.fade


class AnoEdgeG(KernelDetector):
    """Scores an edge by the densest block of recent traffic that can be grown around it.

    It sees floods, scans and groups of hosts that all talk to each other. It has no notion of what is usual, so a
    busy server always scores high, and during a flood so does any edge whose block can grow to reach it. Unlike the
    authors' program it decays by the ticks that have passed, and its matrices need not be square.

    >>> from netsentinel.detectors import Edges
    >>> src, dst = np.r_[100:200, np.tile([1, 2, 3], 30)], np.r_[200:300, np.repeat([4, 5, 6], 30)]
    >>> scores = AnoEdgeG().score(Edges(src, dst, np.r_[1:101, np.full(90, 101)]))  # strays, then three on three
    >>> round(scores[99]), round(scores[-1])
    (1, 30)
    """

    def __init__(
        self, *, matrices: int = 2, rows: int = 32, columns: int = 32, decay: float = 0.9, seed: int = 0
    ) -> None:
        sketch = new_matrices(matrices, rows, columns)
        self._searches = _new_searches(matrices, steps=sketch["weight"][0].size)
        super().__init__(_score, new_timeline(decay, None), sketch, self._searches, seed)

    def state(self) -> dict[str, Array]:
        return super().state() | {"searches": self._searches}
