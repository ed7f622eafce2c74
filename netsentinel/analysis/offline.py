"""An offline analysis, from the inputs to its results."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from netsentinel.analysis import resuming
from netsentinel.analysis.job import Job, Outcome
from netsentinel.analysis.running import Progress, Runner, in_turn, run
from netsentinel.analysis.teaching import Teaching
from netsentinel.flows.source import BATCH
from netsentinel.incidents.lookback import MAX_BATCH
from netsentinel.inputs import Paths
from netsentinel.inputs.sensors import UNNAMED, Sensors, check_names
from netsentinel.outputs.files import Files
from netsentinel.outputs.folder import ResultsFolder
from netsentinel.outputs.result import Result, together
from netsentinel.pipeline.stages import Pipeline
from netsentinel.scoring.labels import Label
from netsentinel.settings.configuration import configure
from netsentinel.store import Store
from netsentinel.store.origins import save_incidents
from netsentinel.store.store import within
from netsentinel.support.errors import NetSentinelError, explaining_os_errors

if TYPE_CHECKING:
    from netsentinel.delivery.once import Receipt

Place: TypeAlias = str | PathLike[str]


def analyze(
    inputs: Paths | Mapping[str, Paths],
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
    cluster: str | None = None,
    progress: Progress = lambda done: None,
    on_sent: "Callable[[Receipt], object] | None" = None,
    batch_size: int = BATCH,
) -> Result:
    """Find the incidents in captures or logs, and write the results to the folder `output`, if given.

    `inputs` is a path or several: files, folders, or `-` for standard input. For several sensors it is a dictionary of
    those by name. `filter` is a BPF expression for captures. `scores` adds scores.parquet, and `overwrite` lets another
    input's results be replaced. `config` is a settings file, and `rules` a folder of rule files that add behaviours or
    replace them. `state` is the folder of stored incidents and labels, by default `output`/state, and `labels` a CSV
    file of `uid,label`. `resume` goes on from the last run with that state. `progress` is called with the share done.
    `cluster` is the address of a Ray cluster, or `local`; it and `batch_size` change speed and nothing else. With
    `send`, new alerts go to the outputs in the settings. A failure raises `NetSentinelError`, as does an output's
    unless `on_sent` is there to take its receipt.
    """
    paths = inputs if isinstance(inputs, Mapping) else {UNNAMED: inputs}
    state = _path(state) or (None if output is None else within(output))
    check_names(paths)
    if scores and output is None:
        raise ValueError("scores need an output folder")
    if not 0 < batch_size < MAX_BATCH:
        raise ValueError(f"batch_size must be from 1 to {MAX_BATCH - 1}")
    if resume:
        _check_resumable(state, len(paths), cluster)
    with explaining_os_errors(), ExitStack() as stack:
        analysis = _Analysis(stack, _path(config), _path(rules), state, send, progress)
        analysis.open_inputs(paths, batch_size, filter, resume, cluster)
        if output is not None:
            analysis.open_output(Path(output), scores, overwrite)
        result = analysis.run(_path(labels))
        analysis.keep()
        if send:
            from netsentinel.delivery import once

            for receipt in list(once.send(state, result.incidents, analysis.job.settings)):
                (on_sent or once.insist)(receipt)
    return result


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _check_resumable(state: Path | None, sensors: int, cluster: str | None) -> None:
    if state is None:
        raise ValueError("resume needs an output or a state folder")
    if cluster is not None:
        raise NetSentinelError("a cluster leaves no checkpoint to resume from; leave out --resume or --cluster")
    if sensors > 1:
        raise NetSentinelError("--resume goes on with one sensor; run it for each, with a folder of its own")


class _Analysis:
    """The steps of `analyze`, in order. Nothing that the user has is changed before `keep`."""

    def __init__(
        self,
        stack: ExitStack,
        config: Path | None,
        rules: Path | None,
        state: Path | None,
        send: bool,
        progress: Progress,
    ) -> None:
        settings, behaviours, _, self._warnings = configure(config, rules)
        if send:
            from netsentinel.delivery import once

            once.check_sendable(settings)
        self.job = Job(behaviours, settings)
        self._stack, self._state, self._send, self._progress = stack, state, send, progress
        self._results = ExitStack()  # closing it puts the files in place
        self._files, self._written = Files(), list[Path]()
        self._pipeline: Pipeline | None = None  # there is one to keep if a lone sensor is analysed here

    def open_inputs(
        self, paths: Mapping[str, Paths], batch_size: int, bpf: str | None, resume: bool, cluster: str | None
    ) -> None:
        reached = None
        if len(paths) == 1 and cluster is None:
            self._pipeline = self.job.pipeline(*paths)
        if resume and self._state and self._pipeline:
            self._stack.enter_context(resuming.alone_in(self._state))
            reached = resuming.take_up(self._state, self._pipeline)
            self._warnings += [f"{self._state} has no run to resume, so this one begins afresh"] * (not reached)
        self._sensors = self._stack.enter_context(Sensors(paths, batch_size, bpf, reached))
        self._resumed, self._cluster = bool(reached), cluster
        self.job = self.job._replace(series=self._state if resume else None, among_others=len(paths) > 1)

    def open_output(self, output: Path, scores: bool, overwrite: bool) -> None:
        metered = {name: source.meters_packets for name, source in self._sensors.items()}
        names = Files.names(metered, scores)
        self._stack.enter_context(self._results)
        folder = self._results.enter_context(ResultsFolder(output, names, self._sensors, overwrite, self._resumed))
        self._files, self._written = Files(folder.scratch, metered, scores), [output / name for name in names]
        self.job = self.job._replace(connections=True, scores=scores)

    def run(self, labels: Path | None) -> Result:
        self._teaching = Teaching(self._state, labels)
        with self._elsewhere() as spread:
            taught = self._teaching.labels(self._sensors, partial(self._find_flows, spread or in_turn))
            job = self.job._replace(labels=taught, uids=self._teaching.wanted)
            runner = spread or partial(in_turn, pipeline=self._pipeline)
            self._outcomes = run(runner, job, self._sensors, self._files, self._progress)
        whole = together({name: outcome.result for name, outcome in self._outcomes.items()})
        if job.among_others and whole.intake.first is None:
            raise NetSentinelError(f"no sensor has any flows; {whole.intake.warnings[-1]}")
        whole.intake.warnings[:0] = self._warnings
        present = {label.about for label in _flow_labels(self._outcomes)}
        absent = [uid for uid in job.uids if uid not in present]
        result = replace(whole, written=self._written, state=self._state, labels=len(taught), absent=absent)
        alerts = [alert for outcome in self._outcomes.values() for alert in outcome.found.new_alerts]
        seen = {name: (outcome.traffic, outcome.juries) for name, outcome in self._outcomes.items()}
        self._files.finish(self._sensors.name, result, alerts, seen)
        return result

    def keep(self) -> None:
        if self._state is None:
            self._results.close()
            return
        with Store(self._state, create=True) as store, store.database.transaction():
            self._store(store)
            self._results.close()  # the store commits once the files are in place
        if self._pipeline:
            (source,) = self._sensors.values()
            resuming.leave(self._state, self._pipeline, source, source.in_series)
        else:
            (self._state / resuming.SINGLE).unlink(missing_ok=True)

    @contextmanager
    def _elsewhere(self) -> Iterator[Runner | None]:
        if self._cluster is None:
            yield None
            return
        from netsentinel.cluster.connection import connected

        self._sensors.refuse_pipes("a cluster's workers cannot read a pipe")
        with connected(self._cluster):
            from netsentinel.analysis.spreading import runner_for  # brings in Ray

            yield runner_for(self._sensors)

    def _find_flows(self, runner: Runner, uids: Mapping[str, bool]) -> list[Label]:
        self._sensors.refuse_pipes("new labels on flows need the input to be read twice, and a pipe cannot be")
        job = Job(self.job.behaviours, self.job.settings, uids=uids, among_others=self.job.among_others)
        with self._sensors.afresh() as again:
            return _flow_labels(run(runner, job, again, Files(), self._progress))

    def _store(self, store: Store) -> None:
        found = [outcome.found for outcome in self._outcomes.values()]
        if self._send:
            from netsentinel.delivery import once

            raised = [each.incidents + (each.new_alerts if self.job.series else []) for each in found]
            once.queue(store, [incident for some in raised for incident in some], self.job.settings.outputs)
        for id in set[str]().union(*(each.absorbed for each in found)):
            store.incidents.withdraw(id)
        results = {name: outcome.result for name, outcome in self._outcomes.items()}
        read = [(self._sensors[name], result.intake, result.incidents) for name, result in results.items()]
        save_incidents(store, read, self._teaching.revision, replace=not self._resumed)
        self._teaching.save(store)
        store.panels.save(max(self._outcomes.values(), key=lambda outcome: outcome.result.intake.flows).juries)


def _flow_labels(outcomes: Mapping[str, Outcome]) -> list[Label]:
    return [label for outcome in outcomes.values() for label in outcome.flow_labels]
