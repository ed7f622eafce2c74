"""What the edge detectors that run on a timeline share."""

from collections.abc import Callable

import numpy as np

from netsentinel.compiled import Array
from netsentinel.detectors.base import Detector, Edges


class KernelDetector(Detector[Edges]):
    """Owns a timeline and sketches, for `kernel(time, sketches, *settings, src, dst, tick, scores)`."""

    def __init__(self, kernel: Callable[..., None], time: Array, sketches: Array, *settings: float | Array) -> None:
        self._kernel, self._time, self._sketches, self._settings = kernel, time, sketches, settings

    def score(self, batch: Edges) -> Array:
        scores = np.empty(len(batch.tick))
        self._kernel(self._time[0], self._sketches, *self._settings, batch.src, batch.dst, batch.tick, scores)
        return scores

    def state(self) -> dict[str, Array]:
        return {"time": self._time, "sketches": self._sketches}
