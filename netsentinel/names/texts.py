"""The texts of names, kept once each in a ring of bytes and known by their hash."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, helper, kernel, widen
from netsentinel.compiled.hashing import mix
from netsentinel.flows.names import MAX_NAME
from netsentinel.tallies.cache import Cache, claim, find, new_cache
from netsentinel.tallies.table import ABSENT

DOT = ord(".")
SPARE_BIT = 1  # clear in every id, for tables to use
_PRIME = 0x100000001B3


class Texts(NamedTuple):
    places: Cache  # by id: where its text ends, counting every byte ever written, times 256, plus its length
    ring: Array  # with room at the end for a text that would wrap
    written: Array  # one count


class Domains(NamedTuple):
    ids: Array  # in order
    numbers: Array  # from 1, as they were given

    @classmethod
    def of(cls, domains: Iterable[str]) -> "Domains":
        tidy = (np.frombuffer(domain.encode().lower().strip(b"."), np.uint8) for domain in domains)
        ids = np.array([_identify(text) for text in tidy], np.int64)
        return cls(np.sort(ids), np.argsort(ids) + 1)


def new_texts(count: int, size: int) -> Texts:
    return Texts(new_cache(count), np.zeros(size + MAX_NAME, np.uint8), np.zeros(1, np.int64))


@helper
def _fold(folded: int, character: int) -> int:
    return (folded ^ character ^ folded >> 29) * _PRIME + 1


@helper
def _as_id(folded: int) -> int:
    return mix(0, folded) & ~SPARE_BIT | 2


@helper
def id_of(text: Array) -> int:
    """Never zero. It is worked out from the end, so that each parent domain's id falls out on the way."""
    folded = 0
    for at in range(len(text) - 1, -1, -1):
        folded = _fold(folded, widen(text[at]))
    return _as_id(folded)


@helper
def _longest_over(text: Array, domains: Domains) -> int:
    """The number of the longest domain that a name is or lies below, or zero."""
    folded = number = 0
    for at in range(len(text) - 1, -1, -1):
        folded = _fold(folded, widen(text[at]))
        if at == 0 or text[at - 1] == DOT:
            row = np.searchsorted(domains.ids, _as_id(folded))
            if row < len(domains.ids) and domains.ids[row] == _as_id(folded):
                number = domains.numbers[row]
    return number


@helper
def _size(texts: Texts) -> int:
    return len(texts.ring) - MAX_NAME


@helper
def _age(texts: Texts, place: int) -> int:
    return texts.written[0] - (place >> 8) + MAX_NAME


@helper
def _span(texts: Texts, place: int) -> slice:
    length = place & 0xFF
    begin = ((place >> 8) - length) % _size(texts)
    return slice(begin, begin + length)


@helper
def _locate(texts: Texts, name: int) -> slice:
    """In the ring. Empty if it has been forgotten."""
    row = find(texts.places, name)
    place = 0 if row == ABSENT else texts.places.entries[row].value
    return _span(texts, place if _age(texts, place) < _size(texts) else 0)


@helper
def keep(texts: Texts, name: int, text: Array, clock: int) -> None:
    """See that a text outlasts the next half turn of the ring."""
    entry = claim(texts.places, name, clock)
    if entry.value == 0 or _age(texts, entry.value) > _size(texts) // 2:
        texts.written[0] += len(text)
        place = texts.written[0] << 8 | len(text)
        room = texts.ring[_span(texts, place)]
        for at in range(len(text)):
            room[at] = text[at]
        entry.value = place


@helper
def renew(texts: Texts, name: int, clock: int) -> None:
    text = texts.ring[_locate(texts, name)]
    if len(text):
        keep(texts, name, text, clock)


@kernel
def _identify(text: Array) -> int:
    return id_of(text)


@kernel
def _copy_out(texts: Texts, name: int, copy: Array) -> int:
    text = texts.ring[_locate(texts, name)]
    for at in range(len(text)):
        copy[at] = text[at]
    return len(text) if id_of(copy[: len(text)]) == name else 0  # another thread may have been writing there


@kernel
def mark_under(texts: Texts, names: Array, domains: Domains, marks: Array) -> None:
    for row in range(len(names)):
        if names[row] and not marks[row]:
            marks[row] = _longest_over(texts.ring[_locate(texts, names[row])], domains)


def read(texts: Texts, name: int) -> bytes:
    copy = np.empty(MAX_NAME, np.uint8)
    return copy[: _copy_out(texts, name, copy)].tobytes()
