"""The stages from flow events to incidents, joined up. It opens no file and reads no clock."""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing

from netsentinel.flows.source import Batch
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.tracker import News, Tracker
from netsentinel.rules.model import Behaviour
from netsentinel.scoring.labels import Label
from netsentinel.scoring.scorer import Observed, Scored, Scorer
from netsentinel.settings.model import Settings
from netsentinel.support.threads import ahead


class Pipeline:
    """Give it a batch at a time with `feed`, or a whole source with `run`. The results are the same."""

    KEPT = ("scorer", "tracker")

    def __init__(self, behaviours: Sequence[Behaviour], settings: Settings, sensor: str = "") -> None:
        self.sensor = sensor
        self.scorer = Scorer(behaviours, settings)
        self.tracker = Tracker(self.scorer, sensor)

    def feed(self, batch: Batch) -> Scored | None:
        """None if the batch has no events."""
        return self._track(self._judge(self.scorer.observe(batch.events, batch.names)))

    def run(self, batches: Iterable[Batch]) -> Generator[tuple[Batch, Scored | None], None, None]:
        """Reading and both halves of scoring run ahead, on threads of their own."""
        observed = ahead((batch, self.scorer.observe(batch.events, batch.names)) for batch in ahead(iter(batches)))
        with closing(ahead((batch, self._judge(each)) for batch, each in observed)) as coming:
            for batch, scored in coming:
                yield batch, self._track(scored)

    def teach(self, labels: Sequence[Label]) -> None:
        """These take the place of all earlier labels. Call it between two calls of `feed`."""
        self.scorer.teach([label.at(self.sensor) for label in labels])
        self.tracker.retire({label.about for label in labels if not label.malicious})

    def incidents(self) -> list[Incident]:
        """Those that are over and those that are not, worst first."""
        return self.tracker.incidents()

    def news(self, *, grown: bool = False) -> list[News]:
        """For a run with no end: see `Tracker.news`. Take them before a checkpoint, which keeps no ended incident."""
        return self.tracker.news(grown=grown)

    def oddities(self) -> Counter[str]:
        """What was left out, as of the last call of `incidents`."""
        return self.tracker.oddities() + Counter({"entries evicted from rule tables": self.scorer.evictions})

    def _judge(self, observed: Observed | None) -> Scored | None:
        return self.scorer.judge(observed) if observed else None

    def _track(self, scored: Scored | None) -> Scored | None:
        if scored:
            self.tracker.update(scored)
        return scored
