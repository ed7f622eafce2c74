"""Finding the fields of lines that have a separator."""

from netsentinel.compiled import Array, helper, kernel
from netsentinel.compiled.octets import byte
from netsentinel.logs.scan import LF, QUOTE, SPACE, TAB, is_digit

HASH = ord("#")


@helper
def _field_end(data: Array, at: int, separator: int) -> int:
    if separator != TAB and byte(data, at) == QUOTE:  # Zeek quotes nothing, but a spreadsheet does
        at += 1
        while byte(data, at) != QUOTE and byte(data, at) != LF:
            at += 1
    while byte(data, at) != separator and byte(data, at) != LF:
        at += 1
    return at


@helper
def _trimmed(data: Array, begin: int, end: int) -> tuple[int, int]:
    while begin < end and byte(data, begin) in (SPACE, QUOTE):
        begin += 1
    while begin < end and byte(data, end - 1) in (SPACE, QUOTE):
        end -= 1
    return begin, end


@helper
def _split_line(data: Array, at: int, separator: int, slots: Array, spans: Array, row: int) -> tuple[int, int]:
    """Where the line ends and how many fields it has, which is zero if there are more than columns."""
    column = 0
    while True:
        while separator == SPACE and byte(data, at) == SPACE:
            at += 1
        end = _field_end(data, at, separator)
        if column >= len(slots):
            if end > at:
                return end, 0
        elif slots[column] >= 0:
            spans[slots[column], row, 0], spans[slots[column], row, 1] = _trimmed(data, at, end)
        column += 1
        if byte(data, end) != separator:
            return end, column
        at = end + 1


@kernel
def split_columns(
    data: Array, at: int, separator: int, slots: Array, fewest: int, spans: Array, row: int
) -> tuple[int, int, bool]:
    """Fill `spans` from `row` on, until it is full, the text ends, or a line is no row.

    `slots` has each column's place in `spans`, or -1. The first place is the time's, and a time begins with a digit.
    Returns the position, the next row, and whether the line at that position has the right number of fields.
    """
    while at < len(data) and row < spans.shape[1]:
        if byte(data, at) == LF:
            at += 1
            continue
        end, count = _split_line(data, at, separator, slots, spans, row)
        if count < fewest or byte(data, at) == HASH or not is_digit(byte(data, spans[0, row, 0])):
            return at, row, count >= fewest
        at, row = end, row + 1
    return at, row, True
