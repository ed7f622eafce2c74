"""The runner for a cluster: each sensor's job goes to a worker, and its steps come back to be written here."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from netsentinel.analysis.job import Job, Outcome, Steps
from netsentinel.analysis.running import Follow, Runner
from netsentinel.cluster.nodes import Node, check_sight, check_versions, unseen, working_nodes
from netsentinel.cluster.plan import plan
from netsentinel.cluster.reading import SpreadInputs, check_unchanged
from netsentinel.cluster.workers import Crew, Worker
from netsentinel.detectors.on_flows import LEARNED
from netsentinel.inputs.sensors import Sensors
from netsentinel.pipeline.stages import Pipeline
from netsentinel.support.errors import NetSentinelError

READ_AHEAD = 256 << 20  # bytes that a reader may hold: the abridged packets of a capture of 1.2 GB
STEPS_AHEAD = 32 << 20


class Share(NamedTuple):
    """One sensor, as its worker is told of it."""

    sensor: str
    paths: list[Path]
    files: set[Path]  # that were found in them here
    batch_size: int
    bpf: str | None
    readers: Sequence[Node]
    read_ahead: int
    detectors: list[str]  # ours, and the plugins that the settings name


def runner_for(sensors: Sensors) -> Runner:
    """Once connected."""
    nodes = working_nodes()
    check_versions(nodes)
    check_sight(nodes, [file for inputs in sensors.values() for file in (inputs.files[0], inputs.files[-1])])
    return partial(_spread, nodes)


def _spread(nodes: Sequence[Node], job: Job, sensors: Sensors, follow: Follow) -> dict[str, Outcome]:
    at_once, readers = plan(sensors, nodes)
    job = job._replace(settings=job.settings.model_copy(update={"outputs": {}}))  # an address may be a secret
    waiting, outcomes, crew = deque(readers), {}, Crew()

    def take_turns() -> None:
        with Worker(crew, STEPS_AHEAD, num_cpus=1, scheduling_strategy="SPREAD") as worker:
            for name in _drained(waiting):
                inputs = sensors[name]
                files = {file.path for file in inputs.files}
                share = Share(
                    name, inputs.paths, files, inputs.batch_size, inputs.bpf, readers[name], READ_AHEAD, list(LEARNED)
                )
                steps = worker.stream(partial(_work, job, share), inputs.name, partial(check_unchanged, inputs.files))
                outcomes[name] = follow(name, steps)

    with ThreadPoolExecutor(at_once) as pool:
        try:
            for done in as_completed([pool.submit(take_turns) for _ in range(at_once)]):
                done.result()
        finally:
            crew.stopped.set()
    return outcomes


def _drained(waiting: deque[str]) -> Iterator[str]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _work(job: Job, share: Share) -> Steps:
    """On the sensor's worker."""
    with ExitStack() as stack:
        source, pipeline, crew = _inputs(share, stack), _pipeline(job, share), Crew()
        readers = [Worker(crew, share.read_ahead, **node.placing()) for node in share.readers]
        source.share_out(list(map(stack.enter_context, readers)))
        yield from job.steps(source, pipeline)


def _inputs(share: Share, stack: ExitStack) -> SpreadInputs:
    """The files that the caller found and no others, so that a second try reads the same."""
    source = SpreadInputs(share.paths, share.batch_size, share.bpf)
    try:
        stack.enter_context(source)
    except (OSError, NetSentinelError) as error:
        raise NetSentinelError(unseen(source.name, str(error))) from error
    if missing := share.files - {file.path for file in source.files}:
        raise NetSentinelError(unseen(min(missing), "it is not there"))
    source.files = [file for file in source.files if file.path in share.files]
    return source


def _pipeline(job: Job, share: Share) -> Pipeline:
    for name in share.detectors:
        if name not in LEARNED:  # asking is what finds a plugin
            raise NetSentinelError(f"a worker lacks the plugin {name}; install it on every machine")
    try:
        return job.pipeline(share.sensor)
    except NetSentinelError as error:
        raise NetSentinelError(unseen("a file in the settings", str(error))) from error
