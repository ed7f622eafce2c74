"""Incidents, labels and trust as text for a terminal. It does not import numba."""

import math
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from click import style

from netsentinel.incidents.incident import Incident, Sample
from netsentinel.store import Given, Stored
from netsentinel.support.errors import printable
from netsentinel.support.words import counted, date_and_time, duration

if TYPE_CHECKING:
    from netsentinel.consensus.trust import Trust

INDENT = " " * 7
HEADING = 11
PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}


def brief(incident: Incident) -> Iterator[str]:
    yield from _headline(incident)
    yield from _wrapped(f"{INDENT}because: ", [vote.text for vote in incident.votes], ", ")
    if incident.query:
        yield f"{INDENT}query:   {printable(incident.query)}"
    for also in incident.also:
        yield f"{INDENT}also:    {also.behaviour} at {date_and_time(also.start)}: {printable(also.sentence)}"


def listed(stored: Stored, reasons: Sequence[str] = ()) -> Iterator[str]:
    yield from _headline(stored.incident)
    if stored.label:
        yield f"{INDENT}label:   {_label(stored)}"
    yield from _wrapped(f"{INDENT}why ask: ", reasons, "; ")


def in_full(stored: Stored) -> Iterator[str]:
    incident = stored.incident
    sizes = map(counted, (incident.flows, incident.sources, incident.targets), ("flow", "source", "target"))
    yield from _headline(incident)
    yield ""
    yield from _section("When", [f"{date_and_time(incident.start)} to {date_and_time(incident.end)} UTC"])
    yield from _section("Size", [f"{', '.join(sizes)}; {incident.direction}"])
    yield from _section("Because", (vote.text for vote in incident.votes))
    yield from _section("Also", (f"{a.behaviour} at {date_and_time(a.start)}: {a.sentence}" for a in incident.also))
    yield from _section("Names", (f"{address} is {name}" for address, name in incident.names.items()))
    yield from _section("Query", filter(None, [incident.query]))
    yield from _section("Resembles", textwrap.wrap(incident.definition.resembles, max(_width() - HEADING, 20)))
    yield from _section("Flows", table(map(_sample, incident.samples)))
    yield from _section("Label", [_label(stored) if stored.label else "none"])


def labels(given: Iterable[Given]) -> Iterator[str]:
    for label in given:
        yield f"{style(f'{label.verdict:<9}', bold=True)}  {printable(label.about)}  {_when_and_why(label)}"
        yield " " * HEADING + printable(label.summary)


def trust(panels: "Mapping[str, Mapping[str, Trust]]") -> Iterator[str]:
    rows = [["panel", "member", "say", "fires", "with others", "with labels"]]
    for panel, members in panels.items():
        for place, (member, each) in enumerate(members.items()):
            figures = zip(each, (".1%", ".2%", "+.2f", ".0%"), strict=True)
            shown = ["-" if math.isnan(figure) else format(figure, form) for figure, form in figures]
            rows.append(["" if place else panel, member, *shown])
    header, *lines = table(rows, numbers_from=2)
    yield from (style(header, bold=True), *lines)


def table(rows: Iterable[Sequence[str]], numbers_from: int | None = None) -> list[str]:
    columns = []
    for place, column in enumerate(zip(*rows, strict=True)):
        align = str.rjust if numbers_from is not None and place >= numbers_from else str.ljust
        width = max(map(len, column))
        columns.append([align(cell, width) for cell in column])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _headline(incident: Incident) -> Iterator[str]:
    level = style("ALERT", fg="red", bold=True) if incident.alert else style("lead ", fg="yellow")
    when = f"{date_and_time(incident.start)} for {duration(incident.end - incident.start)}"
    when += f"  at {style(incident.sensor, bold=True)}" * bool(incident.sensor)
    about = f"{incident.definition.attack or ''}  score {incident.score:.2f}  id {incident.id}".lstrip()
    yield f"{level}  {style(incident.behaviour, bold=True)}  {when}  {style(about, dim=True)}"
    yield INDENT + printable(incident.sentence)


def _label(stored: Stored) -> str:
    assert stored.label
    fate = "" if stored.label.malicious else " (hidden)" if stored.hidden else " (but it has grown or changed since)"
    return f"{stored.label.verdict}{fate}, {_when_and_why(stored.label)}"


def _when_and_why(label: Given) -> str:
    entry = " with an allowlist entry" * bool(label.allow)
    return f"given {date_and_time(label.time)}{entry}" + f": {printable(label.note)}" * bool(label.note)


def _sample(flow: Sample) -> list[str]:
    proto = PROTOCOLS.get(flow.proto, f"protocol {flow.proto}")
    ends = [flow.src, flow.dst]
    if proto in ("tcp", "udp"):
        ports = zip(ends, (flow.src_port, flow.dst_port), strict=True)
        ends = [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in ports]
    return [date_and_time(flow.ts), flow.uid, proto, f"{ends[0]} > {ends[1]}"]


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    for place, line in enumerate(lines):
        yield style(f"{'' if place else heading:<{HEADING}}", dim=True) + printable(line)


def _wrapped(start: str, items: Sequence[str], separator: str) -> Iterator[str]:
    """Lines break between items, never inside one."""
    text = separator.join(printable(item).replace(" ", "\0") for item in items)
    wrapper = textwrap.TextWrapper(_width(), start, " " * len(start), break_long_words=False, break_on_hyphens=False)
    return (line.replace("\0", " ") for line in wrapper.wrap(text))


def _width() -> int:
    return shutil.get_terminal_size((120, 0)).columns
