"""The one protocol that every detector follows, and the two kinds of stream that detectors read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from netsentinel.compiled import Array


def _integers(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Array:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "biu":
        raise ValueError(f"{name} must be integers, not {array.dtype}")
    if array.shape != (shape or (array.size,)):
        raise ValueError(f"{name} has the shape {array.shape}, not {shape or (array.size,)}")
    return np.require(array, np.int64, ["C", "W"])


class Edges:
    """Who contacted whom, and when: three integer columns. A tick that steps back counts as the latest so far."""

    def __init__(self, src: ArrayLike, dst: ArrayLike, tick: ArrayLike) -> None:
        self.tick = _integers(tick, "tick")
        self.src = _integers(src, "src", self.tick.shape)
        self.dst = _integers(dst, "dst", self.tick.shape)


def _matrix(values: ArrayLike | None, name: str, rows: int) -> Array:
    matrix = np.empty((rows, 0)) if values is None else np.asarray(values)
    if matrix.ndim != 2 or len(matrix) != rows:
        raise ValueError(f"{name} must be a matrix with a row for each of {rows} ticks, not of shape {matrix.shape}")
    return matrix


class Records:
    """Rows of finite numbers and of integer categories, each with a tick. Either matrix may be None.

    A row's weight, from 0 to 1, is the chance that a detector with a memory learns from it, once that is full.
    """

    def __init__(
        self, numbers: ArrayLike | None, categories: ArrayLike | None, tick: ArrayLike, weights: ArrayLike = 1
    ) -> None:
        self.tick = _integers(tick, "tick")
        self.weights = np.full(self.tick.shape, weights, np.float64)
        self.numbers = np.require(_matrix(numbers, "numbers", len(self.tick)), np.float64, ["C", "W"])
        categories = _matrix(categories, "categories", len(self.tick))
        self.categories = _integers(categories, "categories", categories.shape)
        if not np.isfinite(self.numbers).all():
            raise ValueError(f"row {np.argwhere(~np.isfinite(self.numbers))[0, 0]} has a number that is not finite")
        if not (self.weights >= 0).all():
            raise ValueError("weights must not be negative or NaN")


Stream = TypeVar("Stream", Edges, Records)


class Detector(ABC, Generic[Stream]):
    """Scores a stream while it learns from it. How the stream is cut into batches changes nothing."""

    @abstractmethod
    def score(self, batch: Stream) -> Array:
        """A score for each row, from that row and those before it. Higher is stranger."""

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Everything learned so far, as plain arrays of fixed size. They are live: copy them to keep them."""

    def restore(self, state: Mapping[str, Array]) -> None:
        """Carry on from the state of a detector that had the same settings."""
        own = self.state()
        for name, array in own.items():
            if name not in state or (state[name].shape, state[name].dtype) != (array.shape, array.dtype):
                raise ValueError(f"the state is of another detector, or of other settings: its {name} does not fit")
        for name, array in own.items():
            array[...] = state[name]
