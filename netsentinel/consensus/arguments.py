"""A caller's votes, labels and weights as the arrays that the consensus takes, or a ValueError that says why not."""

import math

import numpy as np
from numpy.typing import ArrayLike

from netsentinel.compiled import Array
from netsentinel.consensus.model import ABSTAIN


def _numbers(values: ArrayLike, name: str) -> Array:
    """What is None or masked becomes NaN. Small types stay small, since a matrix of votes can be large."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind not in "biuf" or np.ma.isMaskedArray(array):
            array = np.ma.filled(array.astype(float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a regular array of numbers or booleans: {error}") from None
    return np.asarray(array)


def _choices(values: Array, name: str) -> Array:
    yes, no = values == 1, values == 0
    wrong = ~(yes | no | np.isnan(values))
    if wrong.any():
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        raise ValueError(f"{name} must be 0, 1, None or NaN, but {name}{list(map(int, place))} is {values[place]}")
    return np.where(yes | no, yes, np.int8(ABSTAIN))


def as_levels(votes: ArrayLike, detectors: int | None = None) -> Array:
    """[detector, record], as a `Consensus` takes them."""
    array = _numbers(votes, "votes")
    if detectors and array.shape == (0,):
        array = array.reshape(0, detectors)
    if array.ndim != 2 or detectors not in (None, array.shape[1]):
        raise ValueError(f"votes must have the shape (records, {detectors or 'detectors'}), not {array.shape}")
    return np.ascontiguousarray(_choices(array, "votes").T)


def as_labels(labels: ArrayLike, records: int) -> Array:
    array = _numbers(labels, "labels")
    if array.shape != (records,):
        raise ValueError(f"labels must have the shape {(records,)}, one for each record, not {array.shape}")
    return _choices(array, "labels")


def as_weights(weights: ArrayLike, records: int) -> Array:
    array = _numbers(weights, "weights")
    if array.shape not in ((), (records,)):
        raise ValueError(f"weights must have the shape {(records,)}, one for each record, not {array.shape}")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError("weights must be finite, and none below 0")
    return np.full(records, array, np.float64)


def positive(value: float, name: str) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be finite and above 0, not {value}")
    return float(value)
