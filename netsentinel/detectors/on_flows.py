"""How each learned detector sees a flow, and the settings that suit it to real time."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.detectors.base import Detector, Edges, Records
from netsentinel.detectors.catalogue import make_detector
from netsentinel.detectors.encoders.encoder import Encoder
from netsentinel.detectors.plugin import Columns, PluginDetector
from netsentinel.flows.fields import Flows
from netsentinel.support import plugins
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import DAY, SECOND

TICK = 10 * SECOND  # a burst stands out within the time in which a live attack should be reported
HORIZON = 2 * DAY // TICK  # the usual rate always covers at least a whole day
BUCKETS = 4096  # a few for each host of a large office
NUMBERS = ("span", "packets", "bytes", "reply_packets", "reply_bytes")
CATEGORIES = ("src", "dst", "dst_port", "outcome")
# A probe alone looks like any small flow, so its shape includes how busy its hosts are.
SHAPE = ("span", "bytes", "reply_bytes", "src_activity", "dst_activity")
LOGARITHMS = tuple(f"log_{name}" for name in SHAPE)


def _ticks(flows: Flows) -> Array:
    return flows.remember("tick", lambda flows: flows["clock"] // TICK)


def _matrix(flows: Flows, fields: tuple[str, ...], kind: type) -> Array:
    return (
        np.stack([flows[field] for field in fields], axis=1, dtype=kind) if fields else np.empty((len(flows), 0), kind)
    )


def edges(flows: Flows) -> Edges:
    return Edges(flows["src"], flows["dst"], _ticks(flows))


def aspects(flows: Flows) -> Records:
    return Records(_matrix(flows, NUMBERS, float), _matrix(flows, CATEGORIES, np.int64), _ticks(flows))


def shapes(flows: Flows) -> Records:
    """For detectors that measure distance. Sizes differ by factors, and addresses are neither near nor far."""
    return Records(np.log1p(_matrix(flows, SHAPE, float)), _matrix(flows, (), np.int64), _ticks(flows), flows["weight"])


class Learned(NamedTuple):
    view: Callable[[Flows], Any]
    settings: Mapping[str, Any] = {}
    features: tuple[str, ...] = ()  # the names of a record's numbers
    categories: int = 0


SKETCHED = Learned(edges, {"buckets": BUCKETS, "horizon": HORIZON})
BUILT_IN = {
    "midas": SKETCHED,
    "midas-r": SKETCHED,
    "midas-f": SKETCHED,
    "anoedge-g": Learned(edges),
    "anoedge-l": Learned(edges),
    "anograph": Learned(edges),
    "anograph-k": Learned(edges),
    "mstream": Learned(aspects, {"horizon": HORIZON}, NUMBERS, len(CATEGORIES)),
    "memstream": Learned(shapes, {"memory": 128}, LOGARITHMS),
    "subspace": Learned(shapes, {}, LOGARITHMS),
}


class _WithPlugins(dict[str, Learned]):
    """An installed plugin joins when its name is first asked about, so a run that names none looks for none."""

    def __contains__(self, name: object) -> bool:
        if not super().__contains__(name) and name in plugins.installed(plugins.DETECTORS):
            self[str(name)] = Learned(Columns)
        return super().__contains__(name)


LEARNED = _WithPlugins(BUILT_IN)


def make_learned(name: str, chosen: Mapping[str, Any]) -> Detector[Any] | PluginDetector:
    """`chosen` are the user's settings, in which an encoder is the path of a file."""
    if name not in BUILT_IN:
        return PluginDetector(name, chosen)
    _, usual, features, categories = LEARNED[name]
    settings = {**usual, **chosen}
    if "encoder" in chosen:
        settings["encoder"] = Encoder.load(chosen["encoder"])
        if settings["encoder"].features != features:
            raise NetSentinelError(f"{chosen['encoder']} was not fitted to traffic for {name}")
    return make_detector(name, settings, (len(features), categories) if features else ())
