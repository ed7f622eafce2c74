"""From the traces of an incident's episodes to the data for its picture."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.records import PROTOCOL_NAMES, TCP, UDP
from netsentinel.flows.text import hosts_of
from netsentinel.incidents.dots import MAX_ANSWERS, MAX_DOTS, fairest
from netsentinel.incidents.histogram import Histogram
from netsentinel.incidents.incident import Link, Picture
from netsentinel.incidents.trace import AMOUNTS, Trace
from netsentinel.rules.model import Panel
from netsentinel.support.times import SECOND

MAX_ENDS = 6  # on each side of who talked to whom


def picture(panel: Panel, main: Trace, traces: Sequence[Trace], end: int) -> Picture:
    """`traces` are from one panel, and include `main`. What came after `end` is left out."""
    dots = fairest([trace.dots for trace in traces])
    links = _links(dots)
    if main.kind in AMOUNTS:
        return _amounts(panel, main, traces, end)._replace(links=links)
    if main.kind == "gaps":
        calls = np.sort(main.calls)
        return Picture("gaps", calls[1:], np.diff(calls)[None], links)
    answers = fairest([trace.answers for trace in traces], MAX_ANSWERS)
    dots = fairest([dots, answers], MAX_DOTS + MAX_ANSWERS)
    return _probes(main.kind, dots[dots["ts"] <= end])._replace(links=links, answered=_services(answers))


def _services(dots: Array) -> tuple[tuple[str, str], ...]:
    if not len(dots):
        return ()
    ends = dots["ends"][np.lexsort([dots["ends"][field] for field in ("dst_port", "dst_lo", "dst_hi")])]
    ports = zip(ends["dst_port"].tolist(), ends["proto"].tolist(), strict=True)
    services = [f"{port}/{PROTOCOL_NAMES[proto]}" if proto in (TCP, UDP) else "" for port, proto in ports]
    return tuple(zip(hosts_of(ends, "dst"), services, strict=True))


def _probes(kind: str, dots: Array) -> Picture:
    if kind == "ports":
        return Picture("ports", dots["ts"], np.array([dots["ends"]["dst_port"], dots["answered"]]))
    halves = np.stack([dots["ends"]["dst_hi"], dots["ends"]["dst_lo"]], axis=1).view(np.uint64)
    _, firsts, places = np.unique(halves, axis=0, return_index=True, return_inverse=True)
    hosts = tuple(hosts_of(dots["ends"][firsts], "dst"))
    return Picture("hosts", dots["ts"], np.array([places.ravel(), dots["answered"]]), hosts=hosts)


def _amounts(panel: Panel, main: Trace, traces: Sequence[Trace], end: int) -> Picture:
    whole = Histogram(len(main.amounts.sums))
    for trace in traces:
        whole.merge(trace.amounts)
    kept = whole.times <= end
    return Picture(
        main.kind,
        whole.times[kept],
        whole.sums[:, kept],
        step=whole.width,
        usual=None if math.isnan(main.usual) else main.usual,
        usual_end=main.usual_end,
        limit=_limit(panel, main.kind),
    )


def _limit(panel: Panel, kind: str) -> float | None:
    for rule in panel.rules.values():
        if rule.count == kind and rule.is_volume and rule.required:
            return rule.required * SECOND / rule.over
    return None


def _links(dots: Array) -> tuple[Link, ...]:
    ends = [_commonest(hosts_of(dots["ends"], end)) for end in ("src", "dst")]
    pairs = Counter(zip(*ends, strict=True)).most_common()
    return tuple(Link(src, dst, count / len(dots)) for (src, dst), count in pairs)


def _commonest(hosts: list[str]) -> list[str | None]:
    counts = Counter(hosts)
    named = counts if len(counts) <= MAX_ENDS else dict(counts.most_common(MAX_ENDS - 1))
    return [host if host in named else None for host in hosts]
