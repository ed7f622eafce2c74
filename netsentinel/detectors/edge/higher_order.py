"""The higher-order sketch: matrices in which a source hashes to a row and a destination to a column, so that a dense
subgraph makes a dense block. A block's density is its sum over the root of its area, and a score is the least over
the matrices.

Rows and columns are both *lines*, on two *sides*, and the code treats them alike. A matrix is stored once for each
side, which makes every line contiguous and lets the loops over it vectorise.
"""

import numpy as np

from netsentinel.compiled import Array, Record, helper, record_type, widen
from netsentinel.compiled.hashing import mix
from netsentinel.detectors.sketch import bucket, move_to, rebase

ROWS, COLUMNS = 0, 1
MIN_WIDTH = 32  # kernels are compiled for each width of storage, so smaller sketches share the default one
MAX_WIDTH = 1024
_PLACE = MAX_WIDTH**2 - 1  # the bits of a rank that hold a line's or a cell's number
# Above every rank. With the very largest integer here, LLVM rewrites the search into a form it cannot vectorise.
TOP_RANK = np.iinfo(np.int64).max - 1


def new_matrices(count: int, rows: int, columns: int) -> Array:
    if min(count, rows, columns) < 1 or max(rows, columns) > MAX_WIDTH:
        raise ValueError(f"a sketch needs at least one matrix, of 1 to {MAX_WIDTH} rows and columns")
    width = max(MIN_WIDTH, rows, columns)
    block = record_type(inside=("i1", (2, width)), lines=("i8", (2,)), mass="f8")  # numba cannot nest booleans
    matrix = record_type(
        cells=("f8", (2, width, width)),  # by side, line, and line of the other side
        line_total=("f8", (2, width)),
        weight=("f8", (2, width)),  # of every line, inside `block` or not: the sum of its cells across the block
        lines=("i8", (2,)),
        total="f8",
        block=block,  # the one being grown or peeled
        densest=block,  # the best that a search has met
    )
    matrices = np.zeros(count, matrix)
    matrices["lines"] = rows, columns
    return matrices


@helper
def locate(matrices: Array, index: int, seed: int, src: int, dst: int) -> tuple[int, int]:
    """An edge's row and column in one of the matrices."""
    lines = matrices[index].lines
    return widen(bucket(mix(seed, src), index, lines[ROWS])), widen(bucket(mix(seed, dst), index, lines[COLUMNS]))


@helper
def insert(matrix: Record, row: int, column: int, amount: float) -> None:
    matrix.cells[ROWS, row, column] += amount
    matrix.cells[COLUMNS, column, row] += amount
    matrix.line_total[ROWS, row] += amount
    matrix.line_total[COLUMNS, column] += amount
    matrix.total += amount


@helper
def scale(matrix: Record, factor: float) -> None:
    matrix.total *= factor
    matrix.block.mass *= factor
    for side in range(2):
        for line in range(matrix.lines[side]):
            matrix.line_total[side, line] *= factor
            matrix.weight[side, line] *= factor
            cells = matrix.cells[side, line]
            for crossing in range(matrix.lines[1 - side]):
                cells[crossing] *= factor


@helper
def decay_to(time: Record, matrices: Array, tick: int) -> bool:
    """Move on to a tick. Says if the stored counts had to be rescaled, which is rare."""
    factor = rebase(time) if move_to(time, tick) else 1.0
    if factor != 1:
        for matrix in matrices:
            scale(matrix, factor)
    return factor != 1


@helper
def strength(mass: float, rows: int, columns: int) -> float:
    """A density squared. It ranks blocks as density does, with no root to take, and equal densities tie exactly."""
    return mass * mass / max(1, rows * columns)


@helper
def block_strength(block: Record) -> float:
    return strength(block.mass, block.lines[ROWS], block.lines[COLUMNS])


@helper
def holds(block: Record, row: int, column: int) -> bool:
    return block.inside[ROWS, row] & block.inside[COLUMNS, column] != 0


@helper
def clear(block: Record) -> None:
    block.mass = 0
    for side in range(2):
        block.lines[side] = 0
        for line in range(block.inside.shape[1]):
            block.inside[side, line] = False


@helper
def flip(matrix: Record, side: int, line: int) -> None:
    """Bring a line into the block, or take it out if it is in."""
    block = matrix.block
    sign = -1 if block.inside[side, line] else 1
    block.inside[side, line] = sign > 0
    block.lines[side] += sign
    block.mass += sign * matrix.weight[side, line]
    weights, cells = matrix.weight[1 - side], matrix.cells[side, line]
    for crossing in range(matrix.lines[1 - side]):
        weights[crossing] += sign * cells[crossing]


@helper
def rank(weight: float, place: int) -> int:
    """An integer that sorts by the weight's first nine digits, then by place.

    A search for the highest integer vectorises, which one for the place of the highest float does not.
    """
    return np.float64(weight).view(np.int64) & ~_PLACE | place  # type: ignore[return-value]


@helper
def place_of(ranked: int) -> int:
    return ranked & _PLACE


@helper
def outweighs(ranked: int, other: int) -> bool:
    """By weight alone, whatever their places."""
    return ranked > other | _PLACE


@helper
def heaviest_outside(matrix: Record, side: int) -> int:
    """The rank of the heaviest line outside the block, or -1 if there is none."""
    weights, inside = matrix.weight[side], matrix.block.inside[side]
    highest = -1
    for line in range(matrix.lines[side]):
        ranked = rank(weights[line], line)
        highest = max(highest, -1 if inside[line] else ranked)
    return highest


@helper
def lightest_inside(matrix: Record, side: int) -> int:
    """The rank of the lightest line in the block."""
    weights, inside = matrix.weight[side], matrix.block.inside[side]
    lowest = TOP_RANK
    for line in range(matrix.lines[side]):
        ranked = rank(weights[line], line)
        lowest = min(lowest, ranked if inside[line] else TOP_RANK)
    return lowest
