"""The learned detectors that a panel can name, and how each of them sees a flow."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from netsentinel.detectors.base import Detector, Edges, Records
from netsentinel.detectors.midas import MidasR
from netsentinel.detectors.mstream import MStream
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import DAY, SECOND

TICK = 10 * SECOND  # a burst stands out within the time in which a live attack should be reported
HORIZON = 2 * DAY // TICK  # the usual rate always covers at least a whole day
BUCKETS = 4096  # a few for each host of a large office
NUMBERS = ("span", "packets", "bytes", "reply_packets", "reply_bytes")
CATEGORIES = ("src", "dst", "dst_port", "outcome")


def edges(flows: Flows) -> Edges:
    return Edges(flows["src"], flows["dst"], flows["clock"] // TICK)


def records(flows: Flows) -> Records:
    numbers = np.stack([flows[field] for field in NUMBERS], axis=1, dtype=np.float64)
    return Records(numbers, np.stack([flows[field] for field in CATEGORIES], axis=1), flows["clock"] // TICK)


class Learned(NamedTuple):
    make: Callable[[], Detector[Any]]
    view: Callable[[Flows], Edges | Records]


LEARNED = {
    "midas-r": Learned(lambda: MidasR(buckets=BUCKETS, horizon=HORIZON), edges),
    "mstream": Learned(lambda: MStream(len(NUMBERS), len(CATEGORIES), horizon=HORIZON), records),
}
