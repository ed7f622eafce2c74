"""Logs as batches of flow events and names, in clock order."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.names import NAME_LEAD, join_names
from netsentinel.flows.records import EVENT
from netsentinel.flows.source import BATCH, Batch, Intake
from netsentinel.logs import argus
from netsentinel.logs.expand import expand
from netsentinel.logs.file import LogFile
from netsentinel.logs.kinds import ARGUS, CONN, EVE, Kind
from netsentinel.logs.matching import REPEATS, Carried, Matcher
from netsentinel.logs.names import LOGGED_NAME
from netsentinel.logs.order import Sorter
from netsentinel.logs.overdue import Overdue
from netsentinel.logs.rows import ROW
from netsentinel.support.threads import ahead

NO_EVENTS = np.empty(0, EVENT)
NAMES_AT_ONCE = 32_768
READING = 0.5  # the share of the work that is done before the first event can go out


class LogReader:
    """`size` is the files' total on disk, for showing progress.

    If the files are `mixed`, so that two may report one flow, Zeek's rows too are matched. That takes a second sort.
    Among `several` files that show no sign of it, a row of Zeek's that is there twice still counts once, by its uid.
    For `carried` and `one_tool`, see `Matcher`. An earlier run got as far as the time `due`.
    """

    meters_packets = False

    def __init__(
        self,
        files: Iterable[LogFile],
        size: int = 0,
        batch_size: int = BATCH,
        mixed: bool = False,
        carried: Carried | None = None,
        one_tool: bool = False,
        several: bool = False,
        due: int = 0,
    ) -> None:
        self._files, self._size, self._batch_size, self._mixed = files, size, batch_size, mixed
        self._read = self._delivered = 0.0
        self._complaint: str | None = None
        self.intake = Intake("log")
        self._carried, self._one_tool, self._several = carried or Carried(), one_tool, several
        self.overdue = Overdue(due)
        self.latest = 0  # the last event's clock, which is known before the first goes out

    def progress(self) -> float:
        return READING * self._read / max(self._size, 1) + (1 - READING) * self._delivered

    def __iter__(self) -> Generator[Batch, None, None]:
        with (
            closing(Sorter(EVENT, ("clock", "flow"))) as events,
            closing(Sorter(LOGGED_NAME, ("clock", "id"))) as names,
        ):
            repeats = 0
            for rows in self._rows(names):
                repeats += len(rows)
                for some in expand(rows):
                    events.add(some)
                    self.latest = max(self.latest, int(some["clock"].max()))
                yield Batch(NO_EVENTS)  # nothing is in order yet, but there is progress to show
            for batch in _interleave(events.pieces(self._batch_size), names.pieces(NAMES_AT_ONCE)):
                self._delivered += len(batch.events) / max(events.total, 1)
                repeats -= int(np.count_nonzero(batch.events["opens"]))
                yield batch
            if repeats:
                self.intake.skipped[REPEATS] += repeats

    def why_no_flows(self) -> str | None:
        files, skipped = self.intake.files, self.intake.skipped
        if ARGUS in files and skipped["bad starttime"]:
            return f"StartTime is not a date with a time; {argus.ADVICE}"
        if self._complaint or self.intake.cut:
            return self._complaint
        if files.keys() == {EVE} and not any(reason.startswith("bad") for reason in skipped):
            return "there are no flow or netflow events; add flow to the types of eve-log in suricata.yaml"
        if (files or self.intake.skipped_files["other logs"]) and files.keys().isdisjoint({CONN.format, ARGUS, EVE}):
            return "there is no conn log, and no flow or netflow events: only rows of other kinds"
        return None

    def _rows(self, names: Sorter) -> Iterator[Array]:
        """A row for each flow. Names go to their sorter on the way."""
        with (
            closing(Matcher(self.intake.skipped, self._carried, self._one_tool)) as matcher,
            closing(ahead(self._records())) as batches,
        ):
            for kind, records in batches:
                if records.dtype == LOGGED_NAME:
                    names.add(records)
                elif kind == CONN and not self._mixed:
                    yield _numbered_by_uid(records) if self._several else records
                else:
                    matcher.add(records)
                    yield records[:0]
            yield from matcher

    def _records(self) -> Iterator[tuple[Kind, Array]]:
        count = 0
        for number, file in enumerate(self._files):
            before = self._read
            for kind, records in file.records(self.intake):
                self._read = before + file.progress() * file.stream.size
                if records.dtype == ROW:
                    records["file"], records["number"] = number, np.arange(count, count + len(records))
                    count += len(records)
                    self._carried.note(records)
                    self.overdue.note(number, records)
                yield kind, records
            self._read = before + file.stream.size
            if file.complaint:
                self._complaint = file.complaint
                self.intake.warnings.append(f"{file.stream.name}: {file.complaint}")


def _numbered_by_uid(rows: Array) -> Array:
    """Copies of a row then have the same events, which the sort gives once."""
    words = np.ascontiguousarray(rows["uid"]).view(np.uint32)
    rows["number"] = np.where(words[:, 0], hash_rows(*words.T) & 0xFFFFFFFF, rows["number"])
    return rows


def _interleave(batches: Iterator[Array], logged: Iterator[Array]) -> Iterator[Batch]:
    """Each piece of names, with the events that need no later name."""
    events = NO_EVENTS
    for piece in logged:
        names = join_names([piece["name"]])
        last_clock = names["clock"][-1] - NAME_LEAD
        while len(events) or len(events := next(batches, NO_EVENTS)):
            ready, events = np.split(events, [events["clock"].searchsorted(last_clock, "right")])
            due, names = np.split(names, [len(names) if len(events) else _count_due(names, ready)])
            yield Batch(ready, names=due)
            if len(events):
                break
        if len(names):
            yield Batch(NO_EVENTS, names=names)
    if len(events):
        yield Batch(events)
    yield from map(Batch, batches)


def _count_due(names: Array, events: Array) -> int:
    return int(names["clock"].searchsorted(events["clock"][-1] + NAME_LEAD))
