"""Finding the wanted values in lines of JSON.

A value's name is the keys that lead to it, joined by dots; arrays add nothing. Names are compared by their hashes.
"""

import functools
import string

import numpy as np

from netsentinel.compiled import Array, helper, kernel, record_type
from netsentinel.compiled.octets import byte
from netsentinel.logs.scan import (
    BACKSLASH,
    COLON,
    COMMA,
    DOT,
    FNV_BASIS,
    FNV_PRIME,
    LF,
    QUOTE,
    byte_set,
    fold,
    skip,
)

MAX_DEPTH = 64
TORN = 0  # no position: the text begins with a line feed
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY, NULL = b"{}[]n"
BLANKS = byte_set(b" \t")
BETWEEN_RECORDS = byte_set(b" \t\n,[]")
LITERAL = byte_set(f"{string.ascii_letters}{string.digits}+-.".encode())
PLAIN = ~byte_set(b'"\\\n')

BUCKETS = 1024
ENTRY = record_type(name="i8", slot="i8")
LEVEL = record_type(name="i8", begin="i8", closer="i8")  # an object or array that is open


def name_table(slots: dict[str, int]) -> Array:
    table = np.zeros(BUCKETS, ENTRY)
    table["slot"] = -1
    for name, slot in slots.items():
        hashed = functools.reduce(lambda so_far, code: (so_far ^ code) * FNV_PRIME, f".{name}".encode(), FNV_BASIS)
        bucket = (hashed >> 32) % BUCKETS
        while table["slot"][bucket] >= 0:
            bucket = (bucket + 1) % BUCKETS
        table[bucket] = (hashed + 2**63) % 2**64 - 2**63, slot
    return table


@helper
def _keep(table: Array, name: int, spans: Array, row: int, begin: int, end: int) -> None:
    bucket = name >> 32 & BUCKETS - 1
    while table[bucket].slot >= 0:
        if table[bucket].name == name:
            spans[table[bucket].slot, row, 0], spans[table[bucket].slot, row, 1] = begin, end
            return
        bucket = bucket + 1 & BUCKETS - 1


@helper
def _closing_quote(data: Array, at: int) -> int:
    while True:
        at = skip(data, at, PLAIN)
        if byte(data, at) != BACKSLASH or byte(data, at + 1) == LF:
            return at if byte(data, at) == QUOTE else TORN
        at += 2


@helper
def _key(data: Array, at: int, parent: int) -> tuple[int, int]:
    """Where the value after this key begins, and its name."""
    if byte(data, at) != QUOTE:
        return TORN, 0
    name, end = fold(parent, DOT), _closing_quote(data, at + 1)
    for place in range(at + 1, end):
        name = fold(name, byte(data, place))
    colon = skip(data, end + 1, BLANKS)
    return skip(data, colon + 1, BLANKS) if end != TORN and byte(data, colon) == COLON else TORN, name


@helper
def _scalar(data: Array, at: int, table: Array, name: int, spans: Array, row: int) -> int:
    """Returns the position after it."""
    quoted = byte(data, at) == QUOTE
    end = _closing_quote(data, at + 1) if quoted else skip(data, at, LITERAL)
    if end <= at:
        return TORN
    if byte(data, at) != NULL:
        _keep(table, name, spans, row, at + quoted, end)
    return end + quoted


@helper
def _split_object(data: Array, at: int, table: Array, levels: Array, spans: Array, row: int) -> int:
    """Returns the position after it. The grammar is checked, since a torn line runs into the one after it."""
    depth, name = 0, FNV_BASIS
    while at != TORN and depth < MAX_DEPTH:
        opens = byte(data, at) in (OPEN_OBJECT, OPEN_ARRAY)
        if opens:
            closer = CLOSE_OBJECT if byte(data, at) == OPEN_OBJECT else CLOSE_ARRAY
            levels[depth].name, levels[depth].begin, levels[depth].closer = name, at, closer
            depth += 1
        at = skip(data, at + 1 if opens else _scalar(data, at, table, name, spans, row), BLANKS)
        while byte(data, at) == levels[depth - 1].closer:
            depth, opens = depth - 1, False
            if not depth:
                return at + 1
            _keep(table, levels[depth].name, spans, row, levels[depth].begin, at + 1)
            at = skip(data, at + 1, BLANKS)
        if not opens:
            if byte(data, at) != COMMA:
                return TORN
            at = skip(data, at + 1, BLANKS)
        name = levels[depth - 1].name
        if levels[depth - 1].closer == CLOSE_OBJECT:
            at, name = _key(data, at, name)
    return TORN


@kernel
def split_json(data: Array, at: int, table: Array, levels: Array, spans: Array, row: int) -> tuple[int, int]:
    """Fill `spans` from `row` on, until it is full, the text ends, or a line is no object. Returns where it stopped."""
    while at < len(data) and row < spans.shape[1]:
        if BETWEEN_RECORDS[byte(data, at)]:
            at += 1
            continue
        end = _split_object(data, at, table, levels, spans, row) if byte(data, at) == OPEN_OBJECT else TORN
        if end == TORN:
            for slot in range(len(spans)):
                spans[slot, row, 0] = spans[slot, row, 1] = 0
            break
        at, row = end, row + 1
    return at, row
