"""What `analyze` prints."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from click import style

from netsentinel.context.stage import SETTLING
from netsentinel.flows.source import itemise
from netsentinel.incidents.sightings import Sighting
from netsentinel.outputs.listing import INDENT, brief, table
from netsentinel.outputs.result import Result
from netsentinel.scoring.calibration import WARM_UP_FLOWS, WARM_UP_TIME
from netsentinel.support.words import counted, date_and_time, duration
from netsentinel.tallies.history import READY_AFTER

MAX_SHOWN = 50  # of the alerts, and of the leads
MAX_WARNINGS = 10
MAX_ABSENT = 3
MAX_SIGHTINGS, MAX_SENSORS = 10, 5  # subjects, and the sensors of each


def findings(result: Result) -> str:
    lines = []
    for kind, incidents in (("alert", result.alerts), ("lead", result.leads)):
        for incident in incidents[:MAX_SHOWN]:
            lines += [*brief(incident), ""]
        if len(incidents) > MAX_SHOWN:
            lines += [f"and {counted(len(incidents) - MAX_SHOWN, f'more {kind}')}", ""]
    sightings = result.sightings
    for sighting in sightings[:MAX_SIGHTINGS]:
        lines += [*_sighting(sighting), ""]
    if more := sightings[MAX_SIGHTINGS:]:
        lines += [f"and {counted(len(more), 'more host')} seen by several sensors", ""]
    lines.append(style(_tally(result) if result.incidents else "Nothing found: no alerts and no leads", bold=True))
    return "\n".join(lines)


def _tally(result: Result) -> str:
    return f"{counted(len(result.alerts), 'alert')} and {counted(len(result.leads), 'lead')}"


def _sighting(sighting: Sighting) -> Iterator[str]:
    subject, incidents = sighting
    word, doubt = (
        ("maybe", "; it is private, so may be a different host at each") if sighting.is_private else ("same", "")
    )
    heading = style(f"{word:<{len(INDENT)}}", fg="cyan", bold=True) + style(subject, bold=True)
    yield f"{heading} was seen by {len(incidents):,} sensors{doubt}"
    rows = [
        (each.sensor, "ALERT" if each.alert else "lead", each.behaviour, date_and_time(each.start), f"id {each.id}")
        for each in incidents[:MAX_SENSORS]
    ]
    yield from (INDENT + row for row in table(rows))
    if more := incidents[MAX_SENSORS:]:
        yield f"{INDENT}and {len(more):,} more"


def account(result: Result) -> Iterator[tuple[str, str]]:
    """What was read and done, as labelled lines."""
    intake = result.intake
    totals = f"{counted(intake.flows, 'flow')}, {counted(intake.packets, 'packet')}, {intake.ip_bytes:,} IP bytes"
    yield "Read", f"{totals} ({_formats(intake.files)})"
    if intake.first is not None:
        yield "Span", f"{date_and_time(intake.first)} to {date_and_time(intake.last or 0)} UTC"
    for name, part in result.sensors.items():
        yield "Sensor", f"{name}: {counted(part.intake.flows, 'flow')}, {_tally(part)}"
    if intake.skipped.total():
        yield "Skipped", itemise(intake.skipped)
    if skipped := intake.skipped_files.total():
        yield "Skipped", f"{counted(skipped, 'file')}: {itemise(intake.skipped_files)}"
    if intake.noted.total():
        yield "Noted", itemise(intake.noted)
    yield from _context(result)
    if result.written:
        yield "Wrote", f"{', '.join(_file_names(result))} in {result.written[0].parent}"
    if result.state and result.incidents:
        yield "Next", f"netsentinel incidents {result.incidents[0].id} --state {shlex.quote(str(result.state))}"


def _context(result: Result) -> Iterator[tuple[str, str]]:
    yield from (("Home", home) for home in _homes(result))
    if result.unknown:
        yield "Tap", f"it sees one direction only, so {counted(result.unknown, 'event')} did not count as unanswered"
    for name, part in (result.sensors or {"": result}).items():
        where = f" at {name}" * bool(name)
        for host, role, reason in part.suggestions:
            yield "Role?", f"{host}{where} {reason}: if it is a {role}, say so under `roles` in the settings"
    for reason, flows in result.allowed.items():
        yield "Allowed", f"{counted(flows, 'flow')}: {reason}"
    if result.labels:
        kept = f"; benign ones kept {counted(result.vouched, 'flow')} out of incidents"
        yield "Labels", f"{result.labels:,} applied" + kept * bool(result.vouched)
    if absent := result.absent:
        some = ", ".join(uid[:40] for uid in absent[:MAX_ABSENT]) + ", ..." * bool(absent[MAX_ABSENT:])
        yield "Labels", f"{counted(len(absent), 'uid')} not in the input: {some}"
    if result.learned:
        yield "Learned", _learned(result)
    if result.watched < READY_AFTER:
        new = f'"new" needs {duration(SETTLING)} of traffic, and ' * (result.watched < SETTLING)
        where = " at some sensors" * any(part.watched >= READY_AFTER for part in result.sensors.values())
        yield "History", f'too short{where} for some rules to vote: {new}"unusual" needs {duration(READY_AFTER)}'


def warnings(result: Result) -> Iterator[str]:
    yield from result.intake.warnings[:MAX_WARNINGS]
    if more := result.intake.warnings[MAX_WARNINGS:]:
        yield f"and {len(more):,} more"


def _file_names(result: Result) -> Iterable[str]:
    names = (path.name for path in result.written)
    return dict.fromkeys(re.sub(r"\..*\.", ".*.", name) for name in names)  # conn.*.log stands for every sensor's


def _homes(result: Result) -> list[str]:
    if result.home:
        return [result.home]
    sensors = defaultdict(list)
    for name, part in result.sensors.items():
        sensors[part.home].append(name)
    return [f"{', '.join(names)}: {home}" for home, names in sensors.items()]


def _formats(files: Counter[str]) -> str:
    if files.total() == 1:
        return next(iter(files))
    return ", ".join(f"{name}: {counted(count, 'file')}" for name, count in files.most_common()) or "nothing new"


def _learned(result: Result) -> str:
    scored = f"{', '.join(result.learned)} scored {counted(min(result.learned.values()), 'flow')}"
    if result.voting_from is None:
        where = " at some sensors" * any(part.voting_from for part in result.sensors.values())
        needs = f"{WARM_UP_FLOWS:,} flows and {duration(WARM_UP_TIME)}"
        return f"{scored} but did not vote{where}: they need {needs} to warm up"
    each = " or fewer at each sensor" * bool(result.sensors)
    return f"{scored}, and voted after the first {result.voting_from:,}{each}"
