"""Times and lengths of time, which are whole microseconds everywhere."""

import re
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
END_OF_TIME = 2**33 * SECOND  # the year 2242: a later timestamp is damage

TIMES = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}


def period(text: object, longest: int) -> int | None:
    """A length of time as settings and rules spell it, or None.

    >>> period("5m", HOUR), period("2h", HOUR), period("soon", HOUR)
    (300000000, None, None)
    """
    parts = re.fullmatch(r"([1-9]\d{0,8}) ?([smhd])", str(text))
    return length if parts and (length := int(parts[1]) * TIMES[parts[2]]) <= longest else None


def moment(time: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)


def iso(time: int) -> str:
    return moment(time).isoformat(timespec="microseconds")
