"""An offline analysis, from the inputs to its results."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from netsentinel.analysis import resuming
from netsentinel.analysis.teaching import Teaching
from netsentinel.flows.source import BATCH, Intake, Source
from netsentinel.incidents.habits import habits
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.lookback import MAX_BATCH
from netsentinel.inputs import Inputs, Paths
from netsentinel.outputs.files import Files
from netsentinel.outputs.folder import ResultsFolder
from netsentinel.outputs.result import Result
from netsentinel.pipeline.stages import Pipeline
from netsentinel.scoring.flow_labels import FlowLabels
from netsentinel.scoring.labels import Label
from netsentinel.scoring.scorer import Scorer
from netsentinel.settings.configuration import configure
from netsentinel.store import Store
from netsentinel.store.origins import save_incidents
from netsentinel.store.store import within
from netsentinel.support.errors import NetSentinelError, explaining_os_errors

if TYPE_CHECKING:
    from netsentinel.delivery.once import Receipt

Place: TypeAlias = str | PathLike[str]
Progress: TypeAlias = Callable[[float], object]


def analyze(
    inputs: Paths,
    output: Place | None = None,
    *,
    filter: str | None = None,
    scores: bool = False,
    overwrite: bool = False,
    resume: bool = False,
    send: bool = False,
    config: Place | None = None,
    rules: Place | None = None,
    state: Place | None = None,
    labels: Place | None = None,
    progress: Progress = lambda done: None,
    on_sent: "Callable[[Receipt], object] | None" = None,
    batch_size: int = BATCH,
) -> Result:
    """Find the incidents in captures or logs, and write the results to the folder `output`, if given.

    `inputs` is a path or several: files, folders, or `-` for standard input. `filter` is a BPF expression for captures.
    `scores` adds scores.parquet, and `overwrite` lets another input's results be replaced. `config` is a settings file,
    and `rules` a folder of rule files that add behaviours or replace them. `state` is the folder of stored incidents
    and labels, by default `output`/state, and `labels` a CSV file of `uid,label`. `resume` goes on from the last run
    with that state. `progress` is called with the share done. `batch_size` changes speed and nothing else. With `send`,
    new alerts go to the outputs in the settings. A failure raises `NetSentinelError`, as does an output's unless
    `on_sent` is there to take its receipt.
    """
    if scores and output is None:
        raise ValueError("scores need an output folder")
    if not 0 < batch_size < MAX_BATCH:
        raise ValueError(f"batch_size must be from 1 to {MAX_BATCH - 1}")
    state = _path(state) or (None if output is None else within(output))
    if resume and state is None:
        raise ValueError("resume needs an output or a state folder")
    with explaining_os_errors(), ExitStack() as locks, ExitStack() as stack:
        settings, behaviours, _, warnings = configure(_path(config), _path(rules))
        if send:
            from netsentinel.delivery import once

            once.check_sendable(settings)
        pipeline, reached = Pipeline(behaviours, settings), None
        if resume and state:
            locks.enter_context(resuming.alone_in(state))
            reached = resuming.take_up(state, pipeline)
            warnings += [f"{state} has no run to resume, so this one begins afresh"] * (not reached)
        source = stack.enter_context(Inputs(inputs, batch_size, bpf=filter, resume=reached))
        source.intake.warnings += warnings
        files, written = None, []
        if output is not None:
            names = Files.names(connections=source.meters_packets, scores=scores)
            folder = stack.enter_context(ResultsFolder(Path(output), names, source, overwrite, bool(reached)))
            files = stack.enter_context(Files(folder.scratch, names, pipeline.scorer.juries))
            written = [Path(output, name) for name in names]

        def first_pass(uids: Mapping[str, bool]) -> list[Label]:
            _refuse_pipes(source)
            with Inputs(source.paths, batch_size, bpf=filter) as again:
                return _run(again, Pipeline(behaviours, settings), uids, None, progress)

        teaching = Teaching(state, _path(labels))
        if taught := teaching.labels(first_pass):
            pipeline.teach(taught)
        present = {label.about for label in _run(source, pipeline, teaching.wanted, files, progress)}
        found = resuming.continued(state, pipeline.news()) if resume and state else _whole(pipeline.incidents())
        source.intake.noted += pipeline.oddities()
        absent = [uid for uid in teaching.wanted if uid not in present]
        result = _result(found.incidents, source.intake, pipeline.scorer, written, state, taught, absent)
        if files:
            files.finish(source.name, result, found.new_alerts)
        if state is not None:
            with Store(state, create=True) as store, store.database.transaction():
                if send:
                    once.queue(
                        store, [*found.incidents, *found.new_alerts] if resume else found.incidents, settings.outputs
                    )
                for id in found.absorbed:
                    store.incidents.withdraw(id)
                save_incidents(store, source, filter or "", found.incidents, teaching.revision, replace=not reached)
                teaching.save(store)
                store.panels.save(pipeline.scorer.juries)
                stack.close()  # the store commits once the files are in place
            resuming.leave(state, pipeline, source, resume)
        if send:
            for receipt in list(once.send(state, found.incidents, settings)):
                (on_sent or once.insist)(receipt)
    return result


def _whole(incidents: list[Incident]) -> resuming.Continued:
    return resuming.Continued(incidents, [incident for incident in incidents if incident.alert], set())


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _refuse_pipes(inputs: Inputs) -> None:
    if any(file.pipe for file in inputs.files):
        raise NetSentinelError(
            "new labels on flows need the input to be read twice, and a pipe cannot be; save it to a file first"
        )


def _run(
    source: Source, pipeline: Pipeline, uids: Mapping[str, bool], files: Files | None, progress: Progress
) -> list[Label]:
    """Returns a label for each of the uids that it came across."""
    wanted = FlowLabels(uids, pipeline.scorer.juries)
    with closing(pipeline.run(source)) as batches:
        for batch, scored in batches:
            if files and batch.connections is not None:
                files.add_connections(batch.connections)
            if scored:
                source.intake.count(scored.flows)
                if uids:
                    wanted.look(scored)
                if files:
                    files.add_scores(scored)
            progress(source.progress())
    return wanted.found()


def _result(
    incidents: list[Incident],
    intake: Intake,
    scorer: Scorer,
    written: list[Path],
    state: Path | None,
    taught: Sequence[Label],
    absent: list[str],
) -> Result:
    learners, context = {name: each for name, each in scorer.learners.items() if not each.is_disabled}, scorer.context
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
        labels=len(taught),
        absent=absent,
        state=state,
        unknown=context.answers.unknown,
    )
