"""AnoEdge-L, from Bhatia, Wadhwa, Kawaguchi, Shah, Yu and Hooi, "Sketch-Based Anomaly Detection in Streaming Graphs"
(KDD 2023)."""

import math

from netsentinel.compiled import Array, Record, helper, kernel
from netsentinel.detectors.edge.higher_order import (
    COLUMNS,
    ROWS,
    block_strength,
    decay_to,
    flip,
    holds,
    insert,
    lightest_inside,
    locate,
    new_matrices,
    place_of,
    strength,
)
from netsentinel.detectors.edge.kernel_detector import KernelDetector
from netsentinel.detectors.sketch import new_timeline


@helper
def _insert_beside_block(matrix: Record, row: int, column: int, amount: float) -> None:
    """Keep the block's mass and the weights against it up to date, so that most edges need no loop."""
    insert(matrix, row, column, amount)
    block = matrix.block
    matrix.weight[ROWS, row] += amount * block.inside[COLUMNS, column]
    matrix.weight[COLUMNS, column] += amount * block.inside[ROWS, row]
    block.mass += amount * holds(block, row, column)


@helper
def _expand(matrix: Record, row: int, column: int) -> bool:
    """Take in a row and a column if that makes the block denser, and say whether it did."""
    block = matrix.block
    new_row, new_column = not block.inside[ROWS, row], not block.inside[COLUMNS, column]
    gain = new_row * matrix.weight[ROWS, row] + new_column * matrix.weight[COLUMNS, column]
    gain += (new_row & new_column) * matrix.cells[ROWS, row, column]
    rows, columns = block.lines[ROWS] + new_row, block.lines[COLUMNS] + new_column
    if strength(block.mass + gain, rows, columns) <= block_strength(block):
        return False
    for side, line in ((ROWS, row), (COLUMNS, column)):
        if not block.inside[side, line]:
            flip(matrix, side, line)
    return True


@helper
def _condense(matrix: Record) -> bool:
    """Drop the lightest row or column if that makes the block denser, and say whether it did."""
    block = matrix.block
    best, best_side, best_line = block_strength(block), -1, -1
    for side in range(2):
        if block.lines[side] > 1:
            line = place_of(lightest_inside(matrix, side))
            without = strength(block.mass - matrix.weight[side, line], block.lines[side] - 1, block.lines[1 - side])
            if without > best:
                best, best_side, best_line = without, side, line
    if best_side >= 0:
        flip(matrix, best_side, best_line)
    return best_side >= 0


@helper
def _likelihood(matrix: Record, row: int, column: int) -> float:
    """The mean of the cells where the edge's row and column cross the block."""
    block = matrix.block
    shared = holds(block, row, column)
    mass = matrix.weight[ROWS, row] + matrix.weight[COLUMNS, column] - shared * matrix.cells[ROWS, row, column]
    return max(0.0, mass) / (block.lines[ROWS] + block.lines[COLUMNS] - shared)  # rounding can leave it below 0


@kernel
def _score(time: Record, matrices: Array, seed: int, src: Array, dst: Array, tick: Array, scores: Array) -> None:
    for edge in range(len(scores)):
        decay_to(time, matrices, tick[edge])
        least = math.inf
        for index in range(len(matrices)):
            matrix = matrices[index]
            row, column = locate(matrices, index, seed, src[edge], dst[edge])
            _insert_beside_block(matrix, row, column, time.unit)
            changed = _expand(matrix, row, column)
            while changed:
                changed = _condense(matrix)
            least = min(least, _likelihood(matrix, row, column))
        scores[edge] = least * time.fade


class AnoEdgeL(KernelDetector):
    """Follows one dense block of recent traffic, and scores an edge by how much its hosts exchange with that block.

    It is much cheaper than AnoEdge-G. It has no notion of what is usual either, and the densest activity hides any
    other until it fades. Unlike the authors' program it decays by the ticks that have passed, its matrices need not
    be square, and when dropping a row or a column would gain the same it drops the row instead of neither.

    >>> import numpy as np
    >>> from netsentinel.detectors import Edges
    >>> src, dst = np.r_[100:200, np.tile([1, 2, 3], 90)], np.r_[200:300, np.tile(np.repeat([4, 5, 6], 3), 30)]
    >>> scores = AnoEdgeL().score(Edges(src, dst, np.r_[1:101, np.full(270, 101)]))  # strays, then three on three
    >>> round(scores[99]), round(scores[-1])
    (0, 30)
    """

    def __init__(
        self, *, matrices: int = 2, rows: int = 32, columns: int = 32, decay: float = 0.9, seed: int = 0
    ) -> None:
        sketch = new_matrices(matrices, rows, columns)
        sketch["block"]["inside"][:, :, 0] = True  # any one cell will do for a start
        sketch["block"]["lines"] = 1
        super().__init__(_score, new_timeline(decay, None), sketch, seed)
