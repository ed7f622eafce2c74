"""Going on from the last analysis that used a state folder."""

import contextlib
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
from netsentinel.store.alerts import due
from netsentinel.support.locks import locked

# Apart, so that a look at some other file does not cost a series of runs what it has learned.
SERIES, SINGLE = "resume.zip", "last-run.zip"


@contextlib.contextmanager
def alone_in(state: Path) -> Iterator[None]:
    """An hourly job may take longer than an hour."""
    with Store(state, create=True), locked(state / "resume.lock", remedy="wait for it to end"):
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
                raised = _raised_as(store.incidents.get(earlier).incident)
                found.new_alerts.extend(replace(stage, id=earlier) for stage in due(raised, [incident, *stages]))
            elif incident.alert:
                found.new_alerts.append(found.incidents[-1])
            found.absorbed.update({incident.id, *aliases} - {earlier or incident.id})
    return found


def _raised_as(stored: Incident) -> dict[str, int]:
    return dict.fromkeys([stored.behaviour, *(also.behaviour for also in stored.also)], stored.end)
