"""The count-min sketch of current and total counts that MIDAS and MStream are built on.

Current counts decay at every tick. Instead of touching every cell, the timeline keeps one factor that they are
all read through, and new counts are added that much larger.
"""

import math

import numpy as np

from netsentinel.compiled import Array, Record, helper, record_type
from netsentinel.compiled.hashing import pick

CELL = record_type(current="f8", total="f8")
TIMELINE = record_type(
    decay="f8",
    horizon="f8",
    tick="i8",
    age="f8",  # the papers' t: how many ticks the totals cover, or 0 before the first
    fade="f8",  # a stored current count times this is the true one
    unit="f8",  # 1 / fade
)
MIN_FADE = 1e-100
LONGEST_GAP = 0.01  # of the horizon: a longer silence is an outage, and says nothing about usual rates


def new_timeline(decay: float, horizon: int | None) -> Array:
    if not 0 <= decay <= 1 or (horizon is not None and horizon < 4):
        raise ValueError("decay must be between 0 and 1, and a horizon at least 4 ticks")
    return np.array([(decay, horizon or math.inf, 0, 0, 1, 1)], TIMELINE)


def new_cells(*shape: int, cell: np.dtype[np.void] = CELL) -> Array:
    if min(shape[-2:]) < 1:
        raise ValueError("a sketch needs at least one row and one bucket")
    return np.zeros(shape, cell)


@helper
def move_to(time: Record, tick: int) -> bool:
    """Age and fade by the ticks that have passed, and say if any have. If so, `rebase` must follow."""
    if time.age == 0:
        time.tick, time.age = tick, 1
    if tick <= time.tick:
        return False
    elapsed = float(np.uint64(tick) - np.uint64(time.tick))  # unsigned, so that no gap overflows
    time.tick = tick
    time.age += min(elapsed, max(1, LONGEST_GAP * time.horizon))
    time.fade *= time.decay if elapsed == 1 else time.decay**elapsed
    return True


@helper
def rebase(time: Record) -> float:
    """Keep the unit from overflowing. Returns what stored current counts must be multiplied by: nearly always 1."""
    factor = 1.0
    if time.fade < MIN_FADE:
        factor, time.fade = time.fade, 1
    time.unit = 1 / time.fade
    return factor


@helper
def advance(time: Record, cells: Array, tick: int) -> None:
    """Move on to a tick. Past the horizon, totals and age shrink together, which keeps the means."""
    if not move_to(time, tick):
        return
    factor = rebase(time)
    if factor != 1:
        for cell in cells.flat:
            cell.current *= factor
    if time.age > time.horizon:
        time.age /= 2
        for cell in cells.flat:
            cell.total /= 2


@helper
def bucket(hashed: int, row: int, buckets: int) -> int:
    """Where a key falls in one row of a sketch. Unsigned, which spares numba its check for a negative index."""
    return np.uint64(pick((hashed & 0xFFFFFFFF) + row * (hashed >> 32), buckets))  # type: ignore[return-value]


@helper
def add_to_cell(time: Record, cell: Record) -> tuple[float, float]:
    """Count one more, and return the current and total counts."""
    cell.current += time.unit
    cell.total += 1
    return cell.current * time.fade, cell.total


@helper
def add(time: Record, sketch: Array, hashed: int) -> tuple[float, float]:
    """Count one more for a key, and return the estimates of its current and total counts."""
    current = total = math.inf
    for row in range(len(sketch)):
        in_cell = add_to_cell(time, sketch[row, bucket(hashed, row, sketch.shape[1])])
        current, total = min(current, in_cell[0]), min(total, in_cell[1])
    return current, total


@helper
def chi_squared(current: float, total: float, age: float) -> float:
    """MIDAS's statistic: how far the current count lies from the mean count of a tick."""
    return (current * age - total) ** 2 / (total * (age - 1)) if age > 1 else 0.0
