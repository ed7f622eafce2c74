"""How busy each event's two hosts have been in the last minute or two."""

import numpy as np

from netsentinel.compiled import Array, Record, kernel
from netsentinel.detectors.sketch import add, advance, new_cells, new_timeline
from netsentinel.flows.fields import Flows
from netsentinel.support.times import MINUTE

BUCKETS = 8192


@kernel
def _count(time: Record, sketch: Array, src: Array, dst: Array, tick: Array, recent: Array) -> None:
    for row in range(len(tick)):
        advance(time, sketch, tick[row])
        recent[0, row], recent[1, row] = add(time, sketch, src[row])[0], add(time, sketch, dst[row])[0]


class Activity:
    KEPT = ("_time", "_sketch")

    def __init__(self) -> None:
        self._time = new_timeline(decay=0.5, horizon=None)[0]
        self._sketch = new_cells(2, BUCKETS)

    def observe(self, events: Array) -> Flows:
        """The events, with the columns `src_activity`, `dst_activity` and `weight`.

        The weight is for learning what is usual. A flood is most of the flows while it lasts, and would become the
        norm, so a flow weighs one over the activity of its busier end.
        """
        flows, recent = Flows(events), np.empty((2, len(events)))
        _count(self._time, self._sketch, flows["src"], flows["dst"], flows["clock"] // MINUTE, recent)
        flows.attach(src_activity=recent[0], dst_activity=recent[1], weight=1 / np.maximum(*recent))
        return flows
