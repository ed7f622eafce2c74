"""Sharing out a cluster's cores among sensors."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import NamedTuple

from netsentinel.cluster.nodes import Node
from netsentinel.inputs import Inputs

SENSOR_MEMORY = 3 << 29  # bytes: a pipeline's tables when they are full, and some to spare
MAX_READERS = 16  # more than this outrun the stages that must go in order, even on gzip


class Plan(NamedTuple):
    at_once: int  # sensors
    readers: dict[str, list[Node]]  # where each sensor's are, the largest sensor first


def plan(sensors: Mapping[str, Inputs], nodes: Sequence[Node]) -> Plan:
    """A sensor gets readers by its share of the bytes. Short of two, it is quicker for it to read its own files."""
    cores, total = sum(node.cores for node in nodes), max(sum(inputs.size for inputs in sensors.values()), 1)
    places = cycle(node for core in range(max(node.cores for node in nodes)) for node in nodes if core < node.cores)
    readers = {}
    for name, inputs in sorted(sensors.items(), key=lambda each: -each[1].size):
        count = min(round(cores * inputs.size / total), len(inputs.files), MAX_READERS)
        readers[name] = list(islice(places, count if count > 1 else 0))
    room = sum(max(min(node.cores, node.memory // SENSOR_MEMORY), 1) for node in nodes)
    return Plan(min(len(sensors), room), readers)
