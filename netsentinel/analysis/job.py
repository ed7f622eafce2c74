"""One sensor's part of an analysis. It writes nothing, so it runs alike in this process and on a cluster's worker."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeAlias

from netsentinel.analysis import resuming
from netsentinel.compiled import Array
from netsentinel.incidents.habits import habits
from netsentinel.incidents.histogram import Histogram
from netsentinel.incidents.incident import Incident
from netsentinel.inputs.source import Inputs, NoFlows
from netsentinel.outputs.result import Result
from netsentinel.pipeline.stages import Pipeline
from netsentinel.rules.model import Behaviour
from netsentinel.scoring.flow_labels import FlowLabels
from netsentinel.scoring.labels import Label
from netsentinel.scoring.panel import Jury
from netsentinel.scoring.scorer import Scored
from netsentinel.settings.model import Settings


class Step(NamedTuple):
    """A batch's rows for the files that have one for each flow."""

    progress: float
    connections: Array | None
    scores: tuple[Array, dict[str, Array]] | None


class Outcome(NamedTuple):
    result: Result
    found: resuming.Continued
    flow_labels: list[Label]  # one for each of the uids that it came across
    traffic: Histogram
    juries: list[Jury]


Steps: TypeAlias = Generator[Step | Outcome, None, None]  # the outcome comes last


class Job(NamedTuple):
    """What is the same for every sensor."""

    behaviours: Sequence[Behaviour]
    settings: Settings
    labels: Sequence[Label] = ()
    uids: Mapping[str, bool] = {}  # of flows to look out for, and whether each is malicious
    connections: bool = False  # whether the steps have these two
    scores: bool = False
    series: Path | None = None  # the state folder, if the run is resumed
    among_others: bool = False  # then a sensor that saw nothing is only warned of

    def pipeline(self, sensor: str) -> Pipeline:
        return Pipeline(self.behaviours, self.settings, sensor)

    def steps(self, source: Inputs, pipeline: Pipeline) -> Steps:
        if self.labels:
            pipeline.teach(self.labels)
        juries, traffic = pipeline.scorer.juries, Histogram()
        wanted = FlowLabels(self.uids, juries, pipeline.sensor)
        try:
            with closing(pipeline.run(source)) as batches:
                for batch, scored in batches:
                    if scored:
                        source.intake.count(scored.flows)
                        traffic.add(scored.flows["ts"], scored.flows["opens"])
                        if self.uids:
                            wanted.look(scored)
                    scores = _tabulate(scored, juries) if scored and self.scores else None
                    yield Step(source.progress(), batch.connections if self.connections else None, scores)
        except NoFlows as cause:
            if not self.among_others:
                raise
            source.intake.warnings.append(str(cause))
        found = resuming.continued(self.series, pipeline.news()) if self.series else _whole(pipeline.incidents())
        source.intake.noted += pipeline.oddities()
        yield Outcome(_result(found.incidents, source, pipeline), found, wanted.found(), traffic, juries)


def _tabulate(scored: Scored, juries: Sequence[Jury]) -> tuple[Array, dict[str, Array]]:
    from netsentinel.outputs.scores import columns_of  # brings in Polars

    return scored.flows.events, columns_of(scored, juries)


def _whole(incidents: list[Incident]) -> resuming.Continued:
    return resuming.Continued(incidents, [incident for incident in incidents if incident.alert], set())


def _result(incidents: list[Incident], source: Inputs, pipeline: Pipeline) -> Result:
    scorer, context = pipeline.scorer, pipeline.scorer.context
    learners = {name: each for name, each in scorer.learners.items() if not each.is_disabled}
    return Result(
        incidents,
        source.intake,
        learned={name: each.scored for name, each in learners.items()},
        voting_from=min((each.calibration.ready_at or 0 for each in learners.values()), default=0) or None,
        watched=context.watched,
        home=context.home.describe(),
        suggestions=[*context.roles.suggestions, *habits(incidents)],
        allowed=dict(+scorer.allowlist.hidden),
        vouched=scorer.vouched,
        unknown=context.answers.unknown,
    )
