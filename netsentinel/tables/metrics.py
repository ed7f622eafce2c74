"""How well scores rank the rows that are labelled anomalous."""

import numpy as np
from numpy.typing import ArrayLike

from netsentinel.compiled import Array


def _counts_by_score(labels: ArrayLike, scores: ArrayLike) -> tuple[Array, Array]:
    """The anomalous and the normal rows at each distinct score, highest first."""
    anomalous, values = np.asarray(labels, bool), np.asarray(scores, float)
    if values.shape != anomalous.shape or np.isnan(values).any():
        raise ValueError("there must be a score for each label, and none may be NaN")
    if anomalous.all() or not anomalous.any():
        raise ValueError("the labels must include both anomalous and normal rows")
    _, ranks, rows = np.unique(-values, return_inverse=True, return_counts=True)
    positives = np.bincount(ranks, anomalous)
    return positives, rows - positives


def roc_auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that an anomalous row outscores a normal one, a tie counting half.

    >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8])
    0.875
    """
    positives, negatives = _counts_by_score(labels, scores)
    return float((positives.cumsum() - positives / 2) @ negatives / (positives.sum() * negatives.sum()))


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """The area under the precision-recall curve, without interpolation.

    >>> round(average_precision([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 3)
    0.833
    """
    positives, negatives = _counts_by_score(labels, scores)
    return float(positives.cumsum() / (positives + negatives).cumsum() @ positives / positives.sum())
