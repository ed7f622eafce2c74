"""Preparing records for the kernels: checked, cut into runs, and with categories as numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

from netsentinel.compiled import Array, kernel
from netsentinel.compiled.hashing import mix, pick
from netsentinel.detectors.base import Records

RUN = 1 << 16  # numbers prepared at a time, which then stay in the processor's cache
LEVELS = 32
Levels = int | Sequence[int]  # the columns that a category gets: one number for all, or one for each


def check_widths(batch: Records, widths: tuple[int, int]) -> None:
    if (batch.numbers.shape[1], batch.categories.shape[1]) != widths:
        raise ValueError("each record must have {} numbers and {} categories".format(*widths))


def runs(start: int, stop: int, width: int) -> Iterator[slice]:
    """Cut a range of rows, each of `width` numbers, into runs of about `RUN` numbers."""
    step = RUN // max(width, 1) + 1
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def levels_of(categories: int, levels: Levels) -> list[int]:
    each = [levels] * categories if isinstance(levels, int | np.integer) else list(levels)
    if len(each) != categories or min(each, default=1) < 1:
        raise ValueError("levels must be a positive number, or one for each category")
    return each


@kernel
def _set_ones(categories: Array, levels: Array, first_column: int, matrix: Array) -> None:
    for row in range(len(matrix)):
        first = first_column
        for feature in range(len(levels)):
            value, count = categories[row, feature], levels[feature]
            matrix[row, first + (value if 0 <= value < count else pick(mix(0, value), count))] = 1
            first += count


def one_hot(batch: Records, levels: Levels = LEVELS, rows: slice = slice(None)) -> Array:
    """The numbers, then `levels` columns for each category. Values below `levels` never share a column.

    >>> one_hot(Records([[0.5], [7]], [[2], [0]], [1, 1]), levels=3).tolist()
    [[0.5, 0.0, 0.0, 1.0], [7.0, 1.0, 0.0, 0.0]]
    """
    numbers, categories = batch.numbers[rows], batch.categories[rows]
    each = levels_of(categories.shape[1], levels)
    if not each:
        return numbers
    matrix = np.zeros((len(numbers), numbers.shape[1] + sum(each)))
    matrix[:, : numbers.shape[1]] = numbers
    _set_ones(categories, np.array(each), numbers.shape[1], matrix)
    return matrix
