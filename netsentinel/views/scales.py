"""Axes. A place on one is a percentage, so that a chart fits any width."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from netsentinel.support.times import DAY, HOUR, MINUTE, SECOND, moment
from netsentinel.support.words import duration

MAX_TICKS = 7
TIME_STEPS = (
    *(SECOND // parts for parts in (100, 50, 20, 10, 5, 2)),
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 7, 14, 30, 90)),
    *(365 * DAY << power for power in range(20)),
)


class Tick(NamedTuple):
    at: float
    text: str


class Scale(NamedTuple):
    low: float
    high: float
    marked: tuple[tuple[float, str], ...]
    logarithmic: bool = False

    def place(self, values: Any) -> Any:
        """Of a number, or of each in an array."""
        values, low, high = np.clip(np.asarray(values, float), self.low, self.high), self.low, self.high
        if self.logarithmic:
            values, low, high = np.log(values), math.log(low), math.log(high)
        return np.round(100 * (values - low) / (high - low), 2)

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(float(self.place(value)), text) for value, text in self.marked]


def short(number: float) -> str:
    """
    >>> [short(number) for number in (0.0421, 7, 999.9, 2500, 3e6)]
    ['0.042', '7', '1k', '2.5k', '3M']
    """
    number = float(f"{number:.{2 if number < 10 else 3}g}")
    unit, suffix = next(each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (0, "")) if number >= each[0])
    return f"{number / (unit or 1):g}{suffix}"


def pace(each_second: float) -> str:
    """
    >>> [pace(rate) for rate in (2500, 0.05, 1e-6, 0)]
    ['2.5k a second', '3 a minute', '0.086 a day', 'none']
    """
    for unit, name in ((SECOND, "a second"), (MINUTE, "a minute"), (HOUR, "an hour"), (DAY, "a day")):
        if (count := each_second * unit / SECOND) >= 1 or (count and unit == DAY):
            return f"{short(count)} {name}"
    return "none"


def period(time: float) -> str:
    return f"{time / 1000:g} ms" if 0 < time < SECOND else duration(time) if time else "0"


def linear(highest: float, words: Callable[[float], str] = short, unit: float = 1) -> Scale:
    """From zero to a round number of units."""
    rough = max(highest / unit / 5, 1)
    power = 10 ** math.floor(math.log10(rough))
    step = unit * next(power * count for count in (1, 2, 5, 10) if power * count >= rough)
    values = [step * count for count in range(max(math.ceil(highest / step), 1) + 1)]
    return Scale(0, values[-1], tuple((value, words(value)) for value in values))


def logarithmic(highest: float) -> Scale:
    """It starts below 1, so that a single thing still shows."""
    top = max(math.ceil(math.log10(max(highest, 1))), 1)
    marked = tuple((10**power, short(10**power)) for power in range(top, -1, -math.ceil(top / 5)))
    return Scale(0.5, 10**top, marked, logarithmic=True)


def lengths_of_time(longest: float) -> Scale:
    step = next(step for step in TIME_STEPS if 4 * step >= longest)
    return linear(longest, period, step)


def clock(start: int, end: int) -> Scale:
    end = max(end, start + 5 * TIME_STEPS[0])
    step = next(step for step in TIME_STEPS if end - start < MAX_TICKS * step)
    times = range(-(-start // step) * step, end + 1, step)
    return Scale(start, end, tuple((time, _clock_text(time, step)) for time in times))


def _clock_text(time: int, step: int) -> str:
    when = moment(time)
    if step < SECOND:
        return f"{when:%H:%M:%S.%f}"[: -5 if step >= SECOND // 10 else -4]
    if step < MINUTE:
        return f"{when:%H:%M:%S}"
    if time % DAY:
        return f"{when:%H:%M}"
    return f"{when:%b %Y}" if step > 30 * DAY else f"{when.day} {when:%b}"
