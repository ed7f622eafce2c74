"""Times and durations, from text to microseconds."""

import numpy as np

from netsentinel.compiled import Array, helper, kernel
from netsentinel.compiled.octets import byte
from netsentinel.flows.text import POWERS_OF_TEN
from netsentinel.logs.scan import COLON, COMMA, DOT, MINUS, PLUS, SPACE, ZERO, is_digit
from netsentinel.logs.values import BAD, MAX_DIGITS, UNSET, is_unset, span, whole_number
from netsentinel.support.times import DAY, HOUR, MINUTE, SECOND

NEGATIVE = -3
EXPONENT, SLASH, TIME_MARK, UTC_MARK = b"e/TZ"
LOWER_CASE = 0x20
LARGEST = 2**63 - 1
DATE_LENGTH = len("2026-01-02T03:04:05")
YEARS = 300
MONTH_STARTS = np.arange("1970-01", 12 * YEARS + 1, dtype="M8[M]").astype("M8[D]").astype(np.int64)  # in days


@helper
def _scaled(digits: int, power: int) -> int:
    """Times a power of ten, and rounded."""
    if power < -MAX_DIGITS or not digits:
        return 0
    if power < 0:
        return (digits + POWERS_OF_TEN[-power] // 2) // POWERS_OF_TEN[-power]
    if power and (power > MAX_DIGITS or digits > LARGEST // POWERS_OF_TEN[power]):
        return BAD
    return digits * POWERS_OF_TEN[power]


@helper
def _seconds(data: Array, at: int, end: int) -> tuple[int, int]:
    """A decimal number of seconds, and the position after it."""
    begin, digits, power, fraction = at, 0, 6, False
    while at < end:
        code = byte(data, at)
        if is_digit(code):
            fits = digits < POWERS_OF_TEN[MAX_DIGITS - 1]
            digits = digits * 10 + code - ZERO if fits else digits
            power += (not fits) - fraction
        elif code in (DOT, COMMA) and not fraction:
            fraction = True
        else:
            break
        at += 1
    if at - begin == fraction:
        return BAD, at
    if at + 1 < end and byte(data, at) | LOWER_CASE == EXPONENT:
        sign = byte(data, at + 1)
        exponent = whole_number(data, at + 1 + (sign in (PLUS, MINUS)), end)
        if exponent >= 0:
            power, at = power - exponent if sign == MINUS else power + exponent, end
    return _scaled(digits, power), at


@helper
def _pair(data: Array, at: int) -> int:
    """Two digits. Anything else gives a number too large for any part of a date."""
    tens, units = byte(data, at), byte(data, at + 1)
    return (tens - ZERO) * 10 + units - ZERO if is_digit(tens) and is_digit(units) else 9999


@helper
def _midnight(data: Array, at: int) -> int:
    year, month, day = _pair(data, at) * 100 + _pair(data, at + 2), _pair(data, at + 5), _pair(data, at + 8)
    if not (0 <= year - 1970 < YEARS and 1 <= month <= 12 and byte(data, at + 7) == byte(data, at + 4)):
        return BAD
    months = (year - 1970) * 12 + month - 1
    days = MONTH_STARTS[months] + day - 1
    return days * DAY if MONTH_STARTS[months] <= days < MONTH_STARTS[months + 1] else BAD


@helper
def _in_utc(data: Array, at: int, end: int, time: int) -> int:
    """Apply the zone at this position: none, Z, +01, +0100 or +01:00."""
    at += at < end and byte(data, at) == SPACE
    sign, length = byte(data, at), end - at
    if length == 0 or (length == 1 and sign == UTC_MARK):
        return time
    if sign not in (PLUS, MINUS) or not (length in (3, 5) or (length == 6 and byte(data, at + 3) == COLON)):
        return BAD
    offset = _pair(data, at + 1) * HOUR + (_pair(data, end - 2) * MINUTE if length > 3 else 0)
    time += offset if sign == MINUS else -offset
    return time if offset < DAY and time >= 0 else BAD


@helper
def _minute(data: Array, at: int) -> int:
    """The start of the minute of an ISO 8601 date, or of one with slashes as Argus writes it."""
    midnight, hour, minute = _midnight(data, at), _pair(data, at + 11), _pair(data, at + 14)
    marked = byte(data, at + 10) in (TIME_MARK, SPACE) and byte(data, at + 13) == byte(data, at + 16) == COLON
    if midnight < 0 or hour > 23 or minute > 59 or _pair(data, at + 17) > 60 or not marked:
        return BAD
    return midnight + hour * HOUR + minute * MINUTE


@helper
def _time(data: Array, begin: int, end: int) -> int:
    dated = end - begin >= DATE_LENGTH and byte(data, begin + 4) in (MINUS, SLASH)
    negative = byte(data, begin) == MINUS
    seconds, at = _seconds(data, begin + DATE_LENGTH - 2 if dated else begin + negative, end)
    if dated:
        minute = _minute(data, begin)
        return _in_utc(data, at, end, minute + seconds) if minute >= 0 and 0 <= seconds < MINUTE + SECOND else BAD
    if at < end or seconds < 0:
        return BAD
    return NEGATIVE if negative else seconds


@kernel
def read_times(data: Array, spans: Array, out: Array) -> None:
    for row in range(len(out)):
        begin, end = span(spans, row)
        out[row] = UNSET if is_unset(data, begin, end) else _time(data, begin, end)
