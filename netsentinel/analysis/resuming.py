"""Going on from the last analysis that used a state folder."""

import contextlib
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from netsentinel.incidents.incident import Incident
from netsentinel.incidents.tracker import News
from netsentinel.inputs import Inputs
from netsentinel.pipeline import checkpoint
from netsentinel.pipeline.stages import Pipeline
from netsentinel.store import Store
from netsentinel.support.errors import NetSentinelError

# Apart, so that a look at some other file does not cost a series of runs what it has learned.
SERIES, SINGLE = "resume.zip", "last-run.zip"


@contextlib.contextmanager
def alone_in(state: Path) -> Iterator[None]:
    """An hourly job may take longer than an hour. SQLite's lock works on every system, and is never stale."""
    with Store(state, create=True), contextlib.closing(sqlite3.connect(state / "resume.lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise NetSentinelError(f"another run is resuming from {state}; wait for it to end") from None
        yield


def take_up(state: Path, pipeline: Pipeline) -> dict[str, Any]:
    """Restore the pipeline, and return what had been read. It is empty if there is nothing to go on from."""
    return checkpoint.restore(state, pipeline, SERIES) or checkpoint.restore(state, pipeline, SINGLE) or {}


def leave(state: Path, pipeline: Pipeline, inputs: Inputs, resuming: bool) -> None:
    """A capture is nearly always looked at once, and a checkpoint would add a fifth to the time."""
    if resuming or not inputs.meters_packets:
        checkpoint.save(state, pipeline, inputs.reached(), SERIES if resuming else SINGLE)
    if resuming or inputs.meters_packets:
        (state / SINGLE).unlink(missing_ok=True)


class Continued(NamedTuple):
    incidents: list[Incident]  # each under the id that it first alerted with
    new_alerts: list[Incident]
    absorbed: set[str]  # the ids of leads that have become part of these


def continued(state: Path, news: list[News]) -> Continued:
    """A series that begins afresh begins its logs afresh too, so they need even the alerts that are stored."""
    found = Continued([], [], set())
    afresh = not any((state / name).exists() for name in (SERIES, SINGLE))
    with Store(state) as store:
        for incident, aliases, _, stages in news:
            earlier = next(filter(store.incidents.is_alert, [incident.id, *sorted(aliases)]), None)
            found.incidents.append(replace(incident, id=earlier or incident.id))
            if earlier and not afresh:
                found.new_alerts.extend(_begun_since(store.incidents.get(earlier).incident, [incident, *stages]))
            elif incident.alert:
                found.new_alerts.append(found.incidents[-1])
            found.absorbed.update({incident.id, *aliases} - {earlier or incident.id})
    return found


def _begun_since(stored: Incident, stages: list[Incident]) -> list[Incident]:
    """As in the sensor, an incident is raised again for a new behaviour, such as a flood after a scan."""
    known = {stored.behaviour, *(also.behaviour for also in stored.also)}
    new = [stage for stage in stages if stage.alert and stage.behaviour not in known and stage.start > stored.end]
    return [replace(stage, id=stored.id) for stage in new]
