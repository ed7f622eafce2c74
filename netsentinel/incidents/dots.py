"""An even sample of events. It is those with the lowest keys, so it does not depend on how they were divided."""

from collections.abc import Sequence

import numpy as np

from netsentinel.compiled import Array, Record, copy_record, helper, kernel, record_type, widen
from netsentinel.compiled.hashing import mix
from netsentinel.flows.records import ENDPOINTS, Outcome

MAX_DOTS, MAX_ANSWERS = 256, 24

DOT = record_type(ends=ENDPOINTS, ts="i8", key="i8", answered="?")
OPAQUE_DOT = np.dtype(f"V{DOT.itemsize}")
NO_DOTS = np.empty(0, DOT)


@helper
def host_hash(hi: int, lo: int) -> int:
    return mix(mix(0, hi), lo)


@helper
def answerer(ends: Record) -> int:
    return mix(mix(mix(0, host_hash(ends.dst_hi, ends.dst_lo)), widen(ends.proto)), widen(ends.dst_port))


@helper
def is_answered(event: Record) -> bool:
    return event.outcome in (Outcome.COMPLETED.value, Outcome.HALF_OPEN.value)


@helper
def _offer(dots: Array, count: int, key: int, event: Record) -> int:
    """The first `count` dots are in order of key. Returns their new count."""
    place = count
    while place and dots[place - 1].key > key:
        place -= 1
    if place == len(dots) or (place and dots[place - 1].key == key):
        return count
    for later in range(min(count, len(dots) - 1), place, -1):
        copy_record(dots[later], dots[later - 1])
    dot = dots[place]
    copy_record(dot.ends, event.ends)
    dot.ends.src_port, dot.ts, dot.key, dot.answered = 0, event.ts, key, is_answered(event)
    return min(count + 1, len(dots))


@kernel
def _sample(dots: Array, count: int, events: Array, first: int, only_answers: bool) -> int:
    for row in range(len(events)):
        event = events[row]
        if is_answered(event) or not only_answers:
            count = _offer(dots, count, answerer(event.ends) if only_answers else mix(0, event.ts + first + row), event)
    return count


def sampled(dots: Array, events: Array, first: int = 0, only_answers: bool = False) -> Array:
    """`first` events came before these. Among answers, each host and port has one chance."""
    room = np.zeros(min(len(dots) + len(events), MAX_ANSWERS if only_answers else MAX_DOTS), DOT)
    room.view(OPAQUE_DOT)[: len(dots)] = dots.view(OPAQUE_DOT)
    count = _sample(room, len(dots), events, first, only_answers)
    return room[:count] if count else NO_DOTS


def fairest(parts: Sequence[Array], most: int = MAX_DOTS) -> Array:
    """One sample from several."""
    if len(parts := [part for part in parts if len(part)]) < 2:
        return parts[0] if parts else NO_DOTS
    dots = np.concatenate([part.view(OPAQUE_DOT) for part in parts])
    return dots.take(np.unique(dots.view(DOT)["key"], return_index=True)[1][:most]).view(DOT)
