"""A learned detector's score as a tail probability. Raw scores have no scale that holds, and theirs drifts."""

import numpy as np

from netsentinel.compiled import Array, kernel
from netsentinel.consensus.schedule import Schedule
from netsentinel.support.times import MINUTE

WARM_UP_FLOWS = 1000  # the highest rung is one flow in 500
WARM_UP_TIME = 5 * MINUTE  # until then every first contact is a burst
MEMORY = 100_000  # weight; older scores fade once there is more

# A float's leading bits are its logarithm, near enough: these keep 64 bins to each doubling.
DROPPED_BITS = 17
BINS = 1 << (31 - DROPPED_BITS)


@kernel
def _rank(bits: Array, weights: Array, histogram: Array, tail_of_bin: Array, tails: Array) -> None:
    for row in range(len(bits)):
        which = np.uint32(max(bits[row], 0) >> DROPPED_BITS)
        histogram[which] += weights[row]
        tails[row] = tail_of_bin[which]


@kernel
def _tails_of_bins(histogram: Array, total: float, rarest: float, tails: Array) -> None:
    at_or_above = 0.0
    for which in range(len(histogram) - 1, -1, -1):
        at_or_above += histogram[which]
        tails[which] = max(at_or_above / total, rarest)


class Calibration:
    KEPT = ("ready_at", "_schedule", "_first_clock", "_histogram", "_tail_of_bin")

    def __init__(self) -> None:
        self.ready_at: int | None = None  # the number of scores after which it stopped abstaining
        self._schedule = Schedule()
        self._first_clock: int | None = None
        self._histogram = np.zeros(BINS)
        self._tail_of_bin = np.full(BINS, np.nan, np.float32)

    def tails(self, scores: Array, weights: Array, clocks: Array) -> Array:
        """The weighted share of earlier scores that were as high as each of these, or NaN while warming up."""
        bits, tails = scores.astype(np.float32).view(np.int32), np.empty(len(scores), np.float32)
        for rows, refresh in self._schedule.split(len(scores)):
            if self._first_clock is None:
                self._first_clock = int(clocks[0])
            _rank(bits[rows], weights[rows], self._histogram, self._tail_of_bin, tails[rows])
            if refresh:
                self._refresh(watched_for=clocks[rows][-1] - self._first_clock)
        return tails

    def _refresh(self, watched_for: int) -> None:
        self._histogram *= min(1, MEMORY / self._histogram.sum())
        if self._schedule.seen >= WARM_UP_FLOWS and watched_for >= WARM_UP_TIME:
            self.ready_at = self.ready_at or self._schedule.seen
            # A score above all others is as rare as one flow among them, and no rarer.
            _tails_of_bins(self._histogram, self._histogram.sum(), 1 / self._schedule.seen, self._tail_of_bin)
