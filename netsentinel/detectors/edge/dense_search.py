"""Greedy searches for a dense block of one matrix. A whole search leaves its best in `matrix.densest`.

They stop as soon as no block still to come can be denser, which changes no result and saves most of the steps when
the traffic is skewed.
"""

from netsentinel.compiled import Record, copy_record, helper
from netsentinel.detectors.edge.higher_order import (
    COLUMNS,
    MAX_WIDTH,
    ROWS,
    TOP_RANK,
    block_strength,
    clear,
    flip,
    heaviest_outside,
    lightest_inside,
    outweighs,
    place_of,
    rank,
    strength,
)


@helper
def _keep_if_denser(matrix: Record, best: float) -> float:
    found = block_strength(matrix.block)
    if found > best:
        copy_record(matrix.densest, matrix.block)
    return max(best, found)


@helper
def start_at(matrix: Record, row: int, column: int) -> None:
    block = matrix.block
    clear(block)
    block.mass = matrix.cells[ROWS, row, column]
    for side, line in ((ROWS, row), (COLUMNS, column)):
        block.inside[side, line] = True
        block.lines[side] = 1
        weights, cells = matrix.weight[1 - side], matrix.cells[side, line]
        for crossing in range(matrix.lines[1 - side]):
            weights[crossing] = cells[crossing]


@helper
def _start_with_all(matrix: Record) -> None:
    """Empty lines are left out, since they would be the first to go."""
    block = matrix.block
    block.mass = matrix.total
    for side in range(2):
        used = 0
        for line in range(matrix.lines[side]):
            total = matrix.line_total[side, line]
            matrix.weight[side, line] = total
            block.inside[side, line] = total > 0
            used += total > 0
        block.lines[side] = used


@helper
def grow(matrix: Record, best: float) -> bool:
    """Add the heaviest line outside the block, unless no larger block can be stronger than `best`. Says if it did."""
    rows, columns = matrix.block.lines[ROWS], matrix.block.lines[COLUMNS]
    if rows + columns == matrix.lines[ROWS] + matrix.lines[COLUMNS]:
        return False
    if strength(matrix.total, min(rows, columns), max(rows, columns) + 1) <= best:
        return False
    next_row, next_column = heaviest_outside(matrix, ROWS), heaviest_outside(matrix, COLUMNS)
    side, ranked = (COLUMNS, next_column) if outweighs(next_column, next_row) else (ROWS, next_row)
    flip(matrix, side, place_of(ranked))
    return True


@helper
def _next_largest_cell(matrix: Record, below: int) -> int:
    highest = -1
    for row in range(matrix.lines[ROWS]):
        cells = matrix.cells[ROWS, row]
        for column in range(matrix.lines[COLUMNS]):
            ranked = rank(cells[column], row * MAX_WIDTH + column)
            highest = max(highest, ranked if ranked < below else -1)
    return highest


@helper
def grow_from_largest(matrix: Record, starts: int) -> float:
    """Grow a block from each of the largest cells, and return the highest strength met."""
    best, ranked = -1.0, TOP_RANK
    for _ in range(min(starts, matrix.lines[ROWS] * matrix.lines[COLUMNS])):
        ranked = _next_largest_cell(matrix, ranked)
        start_at(matrix, place_of(ranked) // MAX_WIDTH, place_of(ranked) % MAX_WIDTH)
        best = _keep_if_denser(matrix, best)
        while grow(matrix, best):
            best = _keep_if_denser(matrix, best)
    return best


@helper
def peel(matrix: Record) -> float:
    """From the whole matrix, keep dropping the lightest line. Returns the highest strength met."""
    _start_with_all(matrix)
    best = _keep_if_denser(matrix, -1.0)
    while strength(matrix.block.mass, 1, 1) > best:
        next_row, next_column = lightest_inside(matrix, ROWS), lightest_inside(matrix, COLUMNS)
        side, ranked = (COLUMNS, next_column) if outweighs(next_row, next_column) else (ROWS, next_row)
        flip(matrix, side, place_of(ranked))
        best = _keep_if_denser(matrix, best)
    return best
