"""Numbers, addresses and uids as ASCII.

Each `put_` function writes at a position of a byte array that the caller has sized, and returns the position
after what it wrote.
"""

import string

import numpy as np

from netsentinel.compiled import Array, helper, kernel
from netsentinel.flows.events import is_ipv4

MAX_ADDRESS = 39
UID_LENGTH = 18


def ascii_array(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


ZERO, DOT, COLON, NEWLINE, UID_MARK = b"0.:\nC"
DIGITS = ascii_array(string.digits + string.ascii_lowercase + string.ascii_uppercase)
POWERS_OF_TEN = 10 ** np.arange(19)


@helper
def put_byte(out: Array, at: int, byte: int) -> int:
    out[np.uint64(at)] = byte
    return at + 1


@helper
def put_text(out: Array, at: int, text: Array) -> int:
    """Copy text up to its first zero byte."""
    for byte in text:
        if byte == 0:
            break
        at = put_byte(out, at, byte)
    return at


@helper
def put_digits(out: Array, at: int, number: int, width: int, base: int) -> int:
    """The last `width` digits of a number, read as unsigned."""
    rest = np.uint64(number)
    for place in range(width):
        put_byte(out, at + width - 1 - place, DIGITS[rest % np.uint64(base)])
        rest //= np.uint64(base)
    return at + width


@helper
def put_number(out: Array, at: int, number: int) -> int:
    if number < 10:
        return put_byte(out, at, ZERO + number)
    width = 2
    while width < len(POWERS_OF_TEN) and number >= POWERS_OF_TEN[width]:
        width += 1
    return put_digits(out, at, number, width, 10)


@helper
def _group(hi: int, lo: int, index: int) -> int:
    return (hi if index < 4 else lo) >> (48 - 16 * (index & 3)) & 0xFFFF


@helper
def _longest_zeros(hi: int, lo: int) -> tuple[int, int]:
    """The groups that "::" stands for: the first longest run of two or more zeros (RFC 5952)."""
    begin = end = run = 0
    for index in range(8):
        run = 0 if _group(hi, lo, index) else run + 1
        if run > max(1, end - begin):
            begin, end = index + 1 - run, index + 1
    return begin, end


@helper
def _put_ipv6(out: Array, at: int, hi: int, lo: int) -> int:
    begin, end = _longest_zeros(hi, lo)
    for index in range(8):
        if not begin <= index < end:
            if index != 0 and index != end:
                at = put_byte(out, at, COLON)
            group = _group(hi, lo, index)
            at = put_digits(out, at, group, 1 + (group > 0xF) + (group > 0xFF) + (group > 0xFFF), 16)
        elif index == begin:
            at = put_byte(out, put_byte(out, at, COLON), COLON)
    return at


@helper
def put_address(out: Array, at: int, hi: int, lo: int) -> int:
    if not is_ipv4(hi, lo):
        return _put_ipv6(out, at, hi, lo)
    for shift in range(24, 0, -8):
        at = put_byte(out, put_number(out, at, lo >> shift & 0xFF), DOT)
    return put_number(out, at, lo & 0xFF)


@helper
def put_uid(out: Array, at: int, flow_id: int, start: int) -> int:
    """A uid in Zeek's shape, the same whenever the same input is analysed."""
    at = put_digits(out, put_byte(out, at, UID_MARK), flow_id, 11, 62)
    return put_digits(out, at, start, UID_LENGTH - 12, 62)


@kernel
def _spell_addresses(hi: Array, lo: Array, out: Array) -> None:
    for row in range(len(out)):
        put_address(out[row], 0, hi[row], lo[row])


@kernel
def _spell_uids(flow_ids: Array, starts: Array, out: Array) -> None:
    for row in range(len(out)):
        put_uid(out[row], 0, flow_ids[row], starts[row])


def addresses(ends: Array, side: str) -> Array:
    """The "src" or "dst" addresses of these endpoints, as byte strings."""
    out = np.zeros((len(ends), MAX_ADDRESS), np.uint8)
    _spell_addresses(ends[f"{side}_hi"].copy(), ends[f"{side}_lo"].copy(), out)
    return out.view(f"S{MAX_ADDRESS}")[:, 0]


def hosts_of(ends: Array, side: str) -> list[str]:
    return list(map(bytes.decode, addresses(ends, side).tolist()))


def uids(events: Array) -> Array:
    """Each event's uid as a byte string: the input's own, or else the one in our conn.log."""
    out = np.zeros((len(events), UID_LENGTH), np.uint8)
    _spell_uids(events["flow"].copy(), events["start"].copy(), out)
    return np.where(events["uid"] != b"", events["uid"], out.view(f"S{UID_LENGTH}")[:, 0])
