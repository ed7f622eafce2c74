"""Amounts over time, in a bounded number of bins that widen as the span grows."""

import numpy as np

from netsentinel.compiled import Array
from netsentinel.support.times import DAY, HOUR, MINUTE, SECOND

# Each divides the next, and bins start at multiples of their width. So the order of adding changes nothing.
WIDTHS = (
    *(SECOND // parts for parts in (100, 20, 10, 2)),
    *(count * SECOND for count in (1, 5, 10, 30)),
    *(count * MINUTE for count in (1, 5, 10, 30)),
    *(count * HOUR for count in (1, 3, 6, 12)),
    *(DAY << power for power in range(28)),
)
MAX_BINS = 240


def width_for(low: int, high: int, finest: int = 0, most: int = MAX_BINS) -> int:
    return next(width for width in WIDTHS if width >= finest and high // width - low // width < most)


class Histogram:
    KEPT = ("width", "_first", "sums")

    def __init__(self, series: int = 1, finest: int = WIDTHS[0]) -> None:
        self.width, self._first = finest, 0
        self.sums = np.zeros((series, 0))

    @property
    def times(self) -> Array:
        """When each bin begins."""
        return (self._first + np.arange(self.sums.shape[1])) * self.width

    def add(self, times: Array, *amounts: Array, finest: int = 0) -> None:
        """An array of amounts for each series."""
        if not len(times):
            return
        fine = times // self.width
        runs = np.append(0, np.flatnonzero(fine[1:] != fine[:-1]) + 1)  # few, since times come nearly in order
        times = times[runs]
        self._cover(int(times.min()), int(times.max()), max(self.width, finest))
        bins = times // self.width - self._first
        for sums, each in zip(self.sums, amounts, strict=True):
            sums += np.bincount(bins, np.add.reduceat(each, runs), len(sums))

    def merge(self, other: "Histogram") -> None:
        self.add(other.times, *other.sums, finest=other.width)

    def _cover(self, low: int, high: int, finest: int) -> None:
        times, sums = self.times, self.sums
        if len(times):
            low, high = min(low, int(times[0])), max(high, int(times[-1]))
        width = width_for(low, high, finest)
        count = high // width - low // width + 1
        if (width, count) != (self.width, len(times)):
            self.width, self._first = width, low // width
            self.sums = np.array([np.bincount(times // width - self._first, row, count) for row in sums], float)
