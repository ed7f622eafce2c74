"""Counts and times in words, for commands that start without numba. Times are microseconds."""

from collections.abc import Sequence
from datetime import timedelta

from netsentinel.support.times import moment

UNITS = {"d": timedelta(days=1), "h": timedelta(hours=1), "min": timedelta(minutes=1)}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Sequence[str]) -> str:
    """
    >>> joined(["a", "b", "c"]), joined(["a"])
    ('a, b and c', 'a')
    """
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def duration(time: float) -> str:
    """In the largest unit that fits it twice or exactly."""
    length = timedelta(microseconds=time)
    for name, unit in UNITS.items():
        if length >= 2 * unit or length == unit:
            return f"{round(length / unit):,} {name}"
    return f"{round(length.total_seconds())} s" if length.total_seconds() >= 1 else "under 1 s"


def date_and_time(time: int) -> str:
    return moment(time).strftime("%Y-%m-%d %H:%M:%S")
