"""Kernels that convert a column of fields. A field is a span: where it begins and ends in the text."""

from netsentinel.compiled import Array, helper, kernel, widen
from netsentinel.compiled.hashing import mix
from netsentinel.compiled.octets import byte
from netsentinel.flows.records import IPV4_PREFIX
from netsentinel.flows.text import ascii_array
from netsentinel.logs.scan import BACKSLASH, COLON, DOT, MINUS, SPACE, ZERO, byte_set, fold, is_digit

UNSET, BAD = -1, -2
MAYBE_IPV6 = -3
MAX_DIGITS = 18
EMPTY = ascii_array("(empty)")
LIST_MARKS = byte_set(b',"[]')
TILDE = ord("~")


@helper
def span(spans: Array, row: int) -> tuple[int, int]:
    return widen(spans[row, 0]), widen(spans[row, 1])


@helper
def _is_same(data: Array, at: int, other: Array, other_at: int, length: int) -> bool:
    place = 0
    while place < length and byte(data, at + place) == byte(other, other_at + place):
        place += 1
    return place == length


@helper
def is_unset(data: Array, begin: int, end: int) -> bool:
    length = end - begin
    if length == len(EMPTY):
        return _is_same(data, begin, EMPTY, 0, length)
    return length == 0 or (length == 1 and byte(data, begin) == MINUS)


@helper
def whole_number(data: Array, begin: int, end: int) -> int:
    if not 0 < end - begin <= MAX_DIGITS:
        return BAD
    number = 0
    for at in range(begin, end):
        if not is_digit(byte(data, at)):
            return BAD
        number = number * 10 + byte(data, at) - ZERO
    return number


@kernel
def read_counts(data: Array, spans: Array, out: Array) -> None:
    for row in range(len(out)):
        begin, end = span(spans, row)
        if end - begin > 2 and byte(data, end - 2) == DOT and byte(data, end - 1) == ZERO:
            end -= 2  # pandas makes floats of a column with gaps
        out[row] = UNSET if is_unset(data, begin, end) else whole_number(data, begin, end)


@helper
def _ipv4(data: Array, begin: int, end: int) -> int:
    address = part = digits = dots = 0
    for at in range(begin, end):
        code = byte(data, at)
        if is_digit(code) and part < 26 and (part or not digits):  # some read a leading zero as octal
            part, digits = part * 10 + code - ZERO, digits + 1
        elif code == DOT and digits and part < 256:
            address, part, digits, dots = address << 8 | part, 0, 0, dots + 1
        else:
            return BAD
    return IPV4_PREFIX | address << 8 | part if dots == 3 and digits and part < 256 else BAD


@kernel
def read_ipv4(data: Array, spans: Array, out: Array) -> None:
    for row in range(len(out)):
        begin, end = span(spans, row)
        out[row] = _ipv4(data, begin, end)
        if out[row] == BAD:
            colons = 0
            for at in range(begin, end):
                colons += byte(data, at) == COLON
            out[row] = MAYBE_IPV6 if colons > 1 else BAD


@kernel
def read_texts(data: Array, spans: Array, out: Array, plain: Array) -> None:
    """Copy what fits into zeroed rows. A text is plain if it fits, and is printable ASCII without a backslash."""
    for row in range(len(out)):
        begin, end = span(spans, row)
        length = 0 if is_unset(data, begin, end) else end - begin
        odd = length > out.shape[1]
        for place in range(min(length, out.shape[1])):
            code = byte(data, begin + place)
            out[row, place] = code
            odd |= (code < SPACE) | (code > TILDE) | (code == BACKSLASH)
        plain[row] = not odd


@kernel
def number_words(data: Array, spans: Array, seed: int, table: Array, numbers: Array, firsts: Array) -> int:
    """Number the distinct fields, note the first row of each, and count them. `table` is 2**n zeros, with room."""
    count = 0
    for row in range(len(numbers)):
        begin, end = span(spans, row)
        hashed = seed
        for at in range(begin, end):
            hashed = fold(hashed, byte(data, at))
        bucket = mix(0, hashed) & len(table) - 1
        while table[bucket]:
            known, known_end = span(spans, firsts[table[bucket] - 1])
            if known_end - known == end - begin and _is_same(data, begin, data, known, end - begin):
                break
            bucket = bucket + 1 & len(table) - 1
        if not table[bucket]:
            firsts[count] = row
            count += 1
            table[bucket] = count
        numbers[row] = table[bucket] - 1
    return count


@kernel
def split_lists(data: Array, spans: Array, items: Array, rows: Array) -> int:
    """Find the items of Zeek's lists, or the strings in JSON, that are not too short for an address."""
    count = 0
    for row in range(len(spans)):
        begin, end = span(spans, row)
        for at in range(begin, end + 1):
            if at == end or LIST_MARKS[byte(data, at)]:
                if at - begin > 2:
                    items[count, 0], items[count, 1], rows[count] = begin, at, row
                    count += 1
                begin = at + 1
    return count
