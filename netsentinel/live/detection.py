"""The daemon's pipeline, with what outlasts it: its checkpoint, its labels, and the files that it was made from."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from netsentinel.analysis.rehearsal import warm_up
from netsentinel.compiled.state import revive, snapshot
from netsentinel.pipeline import checkpoint
from netsentinel.pipeline.stages import Pipeline
from netsentinel.settings.configuration import Configuration
from netsentinel.store import Store
from netsentinel.support.errors import NetSentinelError, printable
from netsentinel.support.words import counted

RELOADABLE = ("keep", "max_silence", "checkpoint_every")  # of the sensor's own settings
SET_ASIDE = f"{checkpoint.NAME}.damaged"

log = logging.getLogger("netsentinel")


class Detection:
    def __init__(self, first: Configuration, configure: Callable[[], Configuration], store: Store) -> None:
        self._first, self._configure, self._store = first, configure, store
        self._adopt(first, _new_pipeline(first))
        warm_up(_new_pipeline(first))
        self.position: dict[str, Any] = self._restore()  # the source's, at the checkpoint
        self.pipeline.tracker.occupy()
        self.labels = self._revision = 0
        self._earlier_evictions, self._earlier_oddities = 0, Counter[str]()  # counts that reloads would have lost
        self.heed_labels()

    @property
    def evictions(self) -> int:
        return self._earlier_evictions + self.pipeline.scorer.evictions

    def oddities(self) -> Counter[str]:
        return self._earlier_oddities + self.pipeline.oddities()

    def heed_labels(self) -> None:
        if (revision := self._store.labels.revision()) != self._revision:
            lessons = self._store.labels.lessons()
            self.pipeline.teach(lessons)
            self.labels, self._revision = len(lessons), revision
            log.info("Using %s", counted(self.labels, "label"))

    def save(self, position: dict[str, Any]) -> None:
        checkpoint.save(self._store.folder, self.pipeline, {"sensor": position})
        self._store.panels.save(self.pipeline.scorer.juries)

    def reload(self) -> list[str]:
        """Returns the settings that have changed and need a restart. A failure changes nothing."""
        configuration = self._configure()
        pipeline = _new_pipeline(configuration)
        try:
            revive(pipeline, snapshot(self.pipeline))
        except ValueError as error:
            raise NetSentinelError(f"what was learned cannot carry on ({error})") from None
        pipeline.teach(self._store.labels.lessons())
        self._earlier_evictions = self.evictions - pipeline.scorer.evictions
        self._earlier_oddities = self.oddities() - pipeline.oddities()
        self._adopt(configuration, pipeline)
        changed = [name for name, value in self.settings if value != getattr(self._first.settings.sensor, name)]
        return [f"sensor.{name}" for name in changed if name not in RELOADABLE]

    def prune(self, before: int) -> None:
        with self._store.database.transaction():
            self._store.incidents.prune(before)
            for behaviour in self.configuration.behaviours:
                self._store.incidents.thin_leads(behaviour.behaviour, behaviour.leads_a_day)
            self._store.alerts.prune()

    def _adopt(self, configuration: Configuration, pipeline: Pipeline) -> None:
        self.pipeline, self.settings = pipeline, configuration.settings.sensor
        self.quiet_times = {jury.name: jury.panel.quiet for jury in pipeline.scorer.juries}
        self.configuration = configuration
        for warning in configuration.warnings:
            log.warning("Warning: %s", printable(warning))

    def _restore(self) -> dict[str, Any]:
        folder = self._store.folder
        try:
            sources = checkpoint.restore(folder, self.pipeline)
        except checkpoint.DamagedCheckpoint:
            aside = (folder / checkpoint.NAME).replace(folder / SET_ASIDE)
            self.pipeline, sources = _new_pipeline(self._first), None
            remains = "learning begins afresh, and labels and incidents are kept"
            log.warning("Warning: the checkpoint was damaged and is now %s; %s", printable(str(aside)), remains)
        if sources is None:
            return {}
        log.info("Carrying on from the checkpoint")
        return sources.get("sensor", {})


def _new_pipeline(configuration: Configuration) -> Pipeline:
    return Pipeline(configuration.behaviours, configuration.settings)
