"""How much an event counts when we learn what is usual.

A flood is most of the flows while it lasts, and would otherwise become the norm. So a flow weighs one over the
recent flows of its busiest endpoint.
"""

import numpy as np

from netsentinel.compiled import Array, Record, kernel
from netsentinel.detectors.sketch import add, advance, new_cells, new_timeline
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import MINUTE

BUCKETS = 8192


@kernel
def _weigh(time: Record, sketch: Array, src: Array, dst: Array, tick: Array, weights: Array) -> None:
    for row in range(len(weights)):
        advance(time, sketch, tick[row])
        weights[row] = 1 / max(add(time, sketch, src[row])[0], add(time, sketch, dst[row])[0])


class Weigher:
    def __init__(self) -> None:
        self._time = new_timeline(decay=0.5, horizon=None)[0]
        self._sketch = new_cells(2, BUCKETS)

    def weigh(self, flows: Flows) -> Array:
        weights = np.empty(len(flows))
        _weigh(self._time, self._sketch, flows["src"], flows["dst"], flows["clock"] // MINUTE, weights)
        return weights
