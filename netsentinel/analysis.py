"""An offline analysis: the stages joined up, from the inputs to its results."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path

from netsentinel.compiled import Array
from netsentinel.consensus.scorer import Scored, Scorer
from netsentinel.errors import explaining_os_errors
from netsentinel.flows.source import BATCH, Intake, Source
from netsentinel.incidents.habits import habits
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.lookback import MAX_BATCH
from netsentinel.incidents.tracker import Tracker
from netsentinel.inputs import Inputs, Paths
from netsentinel.outputs.files import Files
from netsentinel.outputs.folder import ResultsFolder
from netsentinel.result import Result
from netsentinel.rules.loader import BUILTIN, load_rules
from netsentinel.settings import Settings, load_settings
from netsentinel.threads import ahead

SENSOR = "netsentinel"


def analyze(
    inputs: Paths,
    output: str | PathLike[str] | None = None,
    *,
    filter: str | None = None,
    scores: bool = False,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    rules: str | PathLike[str] = BUILTIN,
    progress: Callable[[float], object] = lambda done: None,
    batch_size: int = BATCH,
) -> Result:
    """Find the incidents in captures or logs, and write the results to the folder `output`, if given.

    `inputs` is a path or several: files, folders, or `-` for standard input. `filter` is a BPF expression for captures.
    `scores` adds scores.parquet, and `overwrite` lets another input's results be replaced. `config` is a settings
    file, and `rules` a folder of rule files to use in place of the built-in ones. `progress` is called with the share
    done. `batch_size` changes speed and nothing else. A failure raises `NetSentinelError`.
    """
    if scores and output is None:
        raise ValueError("scores need an output folder")
    if not 0 < batch_size < MAX_BATCH:
        raise ValueError(f"batch_size must be from 1 to {MAX_BATCH - 1}")
    with explaining_os_errors(), ExitStack() as stack:
        source = stack.enter_context(Inputs(inputs, batch_size, bpf=filter))
        settings = Settings() if config is None else load_settings(Path(config))
        scorer = Scorer(settings.apply(load_rules(Path(rules))), settings)
        files, written = None, []
        if output is not None:
            names = Files.names(connections=source.meters_packets, scores=scores)
            folder = stack.enter_context(ResultsFolder(Path(output), names, source, overwrite))
            files = stack.enter_context(Files(folder.scratch, names, scorer.juries))
            written = [Path(output, name) for name in names]
        tracker = _run(source, scorer, files, progress)
        incidents = tracker.incidents()
        source.intake.noted += tracker.oddities()
        if files:
            files.finish(incidents, source.intake)
    return _result(incidents, source.intake, scorer, written)


def _result(incidents: list[Incident], intake: Intake, scorer: Scorer, written: list[Path]) -> Result:
    learners, context = scorer.learners, scorer.context
    return Result(
        incidents,
        intake,
        learned={name: each.scored for name, each in learners.items()},
        voting_from=min((each.calibration.ready_at or 0 for each in learners.values()), default=0) or None,
        written=written,
        watched=context.watched,
        home=context.home.describe(),
        suggestions=[*context.roles.suggestions, *habits(incidents)],
        allowed=dict(+scorer.allowlist.hidden),
        vouched=scorer.vouched,
        unknown=context.answers.unknown,
    )


def _run(source: Source, scorer: Scorer, files: Files | None, progress: Callable[[float], object]) -> Tracker:
    tracker = Tracker(scorer, SENSOR)
    with closing(ahead(_scored(source, scorer))) as batches:
        for scored, connections in batches:
            if files and connections is not None:
                files.add_connections(connections)
            if scored:
                source.intake.count(scored.flows)
                tracker.update(scored)
                if files:
                    files.add_scores(scored)
            progress(source.progress())
    source.intake.noted["entries evicted from rule tables"] = scorer.evictions
    return tracker


def _scored(source: Source, scorer: Scorer) -> Iterator[tuple[Scored | None, Array | None]]:
    for events, connections, names in ahead(iter(source)):
        yield scorer.score(events, names), connections
