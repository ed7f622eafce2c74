"""The mean and deviation of each feature over the rows of a memory."""

import math

from netsentinel.compiled import Array, Record, helper, record_type
from netsentinel.detectors.encoders.layer import FARTHEST, clip

MOMENTS = record_type(
    mean="f8",
    squares="f8",  # the summed squares about the mean
    scale="f8",  # 1 / deviation, or 0 for a constant feature
    wear="f8",  # how far `squares` has been moved since it was measured, which bounds its rounding error
)
WORN = 1e6  # times `squares`


@helper
def _set_squares(moments: Record, squares: float, count: int) -> None:
    moments.squares = squares
    moments.scale = math.sqrt(count - 1) / math.sqrt(squares) if squares > 0 else 0.0


@helper
def measure(moments: Record, values: Array, count: int) -> None:
    """Start afresh from the first `count` values. Summing about the first of them keeps a constant exact."""
    total = squares = 0.0
    for slot in range(count):
        offset = values[slot] - values[0]
        total += offset
        squares += offset * offset
    moments.mean, moments.wear = values[0] + total / count, 0.0
    _set_squares(moments, squares - total * total / count, count)


@helper
def exchange(moments: Record, values: Array, old: float, new: float) -> None:
    """Follow one of the values changing from `old` to `new`."""
    mean = moments.mean + (new - old) / len(values)
    moments.wear += abs(new - old) * (abs(new - mean) + abs(old - moments.mean))
    _set_squares(moments, moments.squares + (new - old) * (new - mean + old - moments.mean), len(values))
    moments.mean = mean
    if moments.wear > WORN * moments.squares:
        measure(moments, values, len(values))


@helper
def standardise(moments: Record, value: float, surprise: float) -> float:
    """In deviations from the mean. Any change in a constant feature counts as `surprise` of them."""
    offset = value - moments.mean
    if moments.scale > 0:
        return clip(offset * moments.scale, FARTHEST)
    return math.copysign(surprise, offset) if offset else 0.0
