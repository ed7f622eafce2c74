"""Storing incidents, and writing each alert to the logs once.

An alert is stored, then written, then marked as written. After a crash, one that is not marked is looked for in each
log. What cannot be stored or written waits in memory.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from netsentinel.incidents.incident import Incident
from netsentinel.incidents.tracker import News
from netsentinel.live.folder import LogFolder
from netsentinel.live.logfile import LogFile
from netsentinel.live.logs.rotation import rotated
from netsentinel.live.steady import wall_time
from netsentinel.live.troubles import Troubles
from netsentinel.outputs import eve, notice_log
from netsentinel.store import Store
from netsentinel.store.alerts import Raised, due
from netsentinel.support.errors import printable
from netsentinel.support.stream import Stream
from netsentinel.support.times import MINUTE

MAX_WAITING = 10_000

alert_log = logging.getLogger("netsentinel.alerts")


class Writer(NamedTuple):
    log: LogFile
    spell: Callable[[Incident], bytes]
    waiting: list[bytes]


class Reporter:
    def __init__(self, store: Store, folder: LogFolder | None, troubles: Troubles) -> None:
        self._store, self._troubles = store, troubles
        self._writers = [Writer(folder.eve, eve.line, []), Writer(folder.notices, notice_log.row, [])] if folder else []
        self._unsaved: dict[str, Incident] = {}
        self._unsaved_alerts: dict[str, list[Raised]] = {}
        self._withdrawn: set[str] = set()
        self._adopted: dict[str, str] = {}  # the pipeline's ids of attacks that go on under an earlier alert's
        self._inherited = store.alerts.latest()  # alerts up to this number are an earlier run's
        self._is_marked = False
        self.raised = self.lost = 0
        self._recover()

    @property
    def is_settled(self) -> bool:
        """Whether a crash would lose nothing that was reported."""
        return not self._unsaved

    def report(self, news: Iterable[News], quiet_times: Mapping[str, int]) -> None:
        """`quiet_times` are the silences that end each panel's episodes."""
        for each in news:
            id = self._id_of(each, quiet_times)
            if len(self._unsaved) == MAX_WAITING and "store" not in self._troubles:
                self._save()
            if len(self._unsaved) == MAX_WAITING and id not in self._unsaved:
                self.lost += 1
                continue
            for alias in set(_ids(each)) - {id}:
                if not self._raised_as(alias):
                    self._unsaved.pop(alias, None)
                    self._withdrawn.add(alias)
            if each.incident.alert:
                self._raise_what_is_new(id, [each.incident, *each.stages])
            self._unsaved[id] = self._with_what_was_known(each, id)
            for name in _ids(each) if each.over else ():
                self._adopted.pop(name, None)
        self._save()
        self._write()

    def take_dismissed(self) -> set[str]:
        """The pipeline's ids for what has been labelled benign under another id."""
        dismissed = {name for name, id in self._adopted.items() if self._is_benign(id)}
        self._adopted = {name: id for name, id in self._adopted.items() if name not in dismissed}
        return dismissed

    def _is_benign(self, id: str) -> bool:
        return bool((label := self._store.labels.on(id)) and not label.malicious)

    def _raised_as(self, id: str) -> dict[str, int]:
        unsaved = {alert.incident.behaviour: alert.reached for alert in self._unsaved_alerts.get(id, [])}
        return self._store.alerts.behaviours_of(id) | unsaved

    def _id_of(self, news: News, quiet_times: Mapping[str, int]) -> str:
        """An attack keeps its alert's id, though a merger has given it another or a crash has lost its beginning."""
        incident = news.incident
        if known := next(filter(self._raised_as, (self._adopted.get(name, name) for name in _ids(news))), None):
            return known
        quiet = ((party, quiet_times.get(party.split()[0], 0)) for party in incident.parties)
        earlier = (self._store.alerts.about(party, incident.start - gap, incident.end + gap) for party, gap in quiet)
        for id in filter(None, earlier):
            # What alerts in spite of a benign label has outgrown it, and must not be hidden with it.
            if not self._is_benign(id) or incident.end <= self._store.incidents.get(id).incident.end:
                self._adopted[incident.id] = id
                return id
        return incident.id

    def _with_what_was_known(self, news: News, id: str) -> Incident:
        """A pipeline that has gone back to a checkpoint, or whose rule has changed, knows less than the store does."""
        incident, number = replace(news.incident, id=id), self._store.alerts.number_of(id)
        if number is None or (number > self._inherited and incident.alert and id in _ids(news)):
            return incident
        stored = self._store.incidents.whole(incident.id)
        fuller = incident if incident.alert and incident.flows >= stored.flows else stored
        return replace(fuller, start=min(incident.start, stored.start), end=max(incident.end, stored.end))

    def _raise_what_is_new(self, id: str, stages: list[Incident]) -> None:
        reached = max(stage.end for stage in stages)
        for stage in due(self._raised_as(id), stages):
            alert = replace(stage, id=id)
            self._unsaved_alerts.setdefault(id, []).append(Raised(alert, wall_time(), reached))
            self.raised, self._is_marked = self.raised + 1, False
            alert_log.warning("ALERT  %s  id %s  %s", alert.behaviour, id, printable(alert.sentence))
            for writer in self._writers:
                if len(writer.waiting) < MAX_WAITING:
                    writer.waiting.append(writer.spell(alert))
                else:
                    self.lost += 1

    def _save(self) -> None:
        if not (self._unsaved or self._withdrawn):
            return
        store = self._store
        with self._troubles.surviving("store", "incidents wait in memory"):
            with store.database.transaction():
                for id in self._withdrawn:
                    store.incidents.withdraw(id)
                store.incidents.save(self._unsaved.values())
                for incident in self._unsaved.values():
                    for alert in self._unsaved_alerts.get(incident.id, []):
                        store.alerts.append(alert)
                    if incident.alert:
                        store.alerts.add(incident, wall_time())
            self._unsaved, self._unsaved_alerts, self._withdrawn = {}, {}, set()

    def _write(self) -> None:
        for log, _, waiting in self._writers:
            if waiting:
                with self._troubles.surviving(log.path.name, "alerts wait until it can be written"):
                    log.write(b"".join(waiting), durably=True)
                    waiting.clear()
        if not (self._is_marked or self._unsaved or any(writer.waiting for writer in self._writers)):
            with self._troubles.surviving("store", "incidents wait in memory"):
                self._store.alerts.mark_written()
                self._is_marked = True

    def _recover(self) -> None:
        if unwritten := self._store.alerts.unwritten():
            since = 1000 * (min(alert.time for alert in unwritten) - MINUTE)
            for log, spell, waiting in self._writers:
                lines = [spell(alert.incident) for alert in unwritten]
                paths = log.path, *rotated(log.path, since, inode=0, archived=False)
                written = {line for path in paths for line in _lines_among(set(lines), path)}
                waiting += [line for line in lines if line not in written]
        self._write()


def _ids(news: News) -> list[str]:
    return [news.incident.id, *sorted(news.aliases)]


def _lines_among(wanted: set[bytes], path: Path) -> set[bytes]:
    found, rest = set[bytes](), b""
    with Stream(path) as stream:
        while piece := stream.read(1 << 20):
            *lines, rest = (rest + piece).split(b"\n")
            found |= wanted.intersection(line + b"\n" for line in lines)
    return found
