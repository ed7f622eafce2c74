"""The machines that will do the work, and whether they are fit to."""

import socket
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from netsentinel.cluster.workers import PATIENCE
from netsentinel.inputs.finding import Found
from netsentinel.support.errors import NetSentinelError


class Node(NamedTuple):
    id: str
    name: str
    cores: int
    memory: int  # bytes

    def placing(self, soft: bool = True) -> dict[str, Any]:
        """It takes no core, and so never waits for one that is held by whoever waits for it."""
        return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(self.id, soft=soft)}


def working_nodes() -> list[Node]:
    nodes = [
        Node(
            node["NodeID"],
            f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']})",
            int(node["Resources"].get("CPU", 0)),
            int(node["Resources"].get("memory", 0)),
        )
        for node in ray.nodes()
        if node["Alive"]
    ]
    if not any(node.cores for node in nodes):
        raise NetSentinelError("no machine in the cluster has a CPU to offer; add one with `ray start --address`")
    return [node for node in nodes if node.cores]


def check_versions(nodes: Sequence[Node]) -> None:
    def installed() -> str:
        """Nested, so that it is sent whole, to a machine that may not have this module."""
        try:
            import numba
            import numpy

            from netsentinel.compiled.cache import source_digest
        except ImportError as error:
            return f"no {error.name}"
        return f"NetSentinel {source_digest()[:8]}, NumPy {numpy.__version__} and numba {numba.__version__}"

    ours = installed()
    for node, theirs in _ask(nodes, installed):
        if theirs != ours:
            raise NetSentinelError(
                f"{node.name} has {theirs}, and this machine has {ours}; install the same on every machine"
            )


def why_unseen(files: Iterable[Found]) -> str | None:
    """Whether this machine lacks any of the files that another found. They may have grown since."""
    for file in files:
        try:
            with file.open() as stream:
                if stream.size < file.size:
                    return unseen(file.path, "it is shorter there")
        except OSError as error:
            return unseen(file.path, "it is another file there" if error.errno == 0 else str(error.strerror).lower())
    return None


def unseen(path: object, cause: str) -> str:
    return f"the worker {socket.gethostname()} cannot read {path} ({cause}); mount it at the same path on every machine"


def check_sight(nodes: Sequence[Node], files: Sequence[Found]) -> None:
    """Now, and not when a worker comes to them hours later."""
    absolute = [replace(file, path=file.path.absolute()) for file in files]
    for _, trouble in _ask(nodes, partial(why_unseen, absolute)):
        if trouble:
            raise NetSentinelError(trouble)


def _ask(nodes: Sequence[Node], question: Callable[[], Any]) -> Iterable[tuple[Node, Any]]:
    """A machine that has just died is left out, as it will be from the work."""
    task = ray.remote(lambda: question())
    for node, answer in [(node, task.options(**node.placing(soft=False)).remote()) for node in nodes]:
        try:
            yield node, ray.get(answer, timeout=PATIENCE)
        except GetTimeoutError:
            raise NetSentinelError(f"{node.name} does not answer; look at its mounts, or stop Ray on it") from None
        except RayError:
            continue
