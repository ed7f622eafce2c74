"""The consensus on anyone's votes: a row for each record and a column for each detector.

A vote is 1 or True for fired, and 0 or False for quiet. A label is 1 or True for anomalous, and 0 or False for
normal. Where there is neither, put None, NaN or a mask. -1 is refused: to some libraries it means an abstention,
and to others an outlier.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from netsentinel.compiled import Array
from netsentinel.consensus.arguments import as_labels, as_levels, as_weights, positive
from netsentinel.consensus.model import ABSTAIN, LABEL_WEIGHT, MEMORY, Consensus, Ladder, alpha_for
from netsentinel.consensus.schedule import LONGEST
from netsentinel.consensus.trust import Trust

MAX_DETECTORS = 1000  # memory grows with the square, and a solve with the cube


class Solution(NamedTuple):
    scores: Array  # the paper's u for each record, or 0 if it has neither a vote nor a label
    beliefs: Array  # the paper's q: a row for each detector, holding its quiet group's and its fired group's


def maximise_consensus(
    votes: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    weights: ArrayLike = 1,
    alpha: float | None = None,
    beta: float | None = None,
    label_weight: float | None = None,
) -> Solution:
    """The exact fixed point of Gao et al.'s iteration: unsupervised, or with `labels` semi-supervised.

    `alpha` holds each group to its prior. A label counts as `beta` votes on its own record, whose weight is multiplied
    by `label_weight`. In the paper `alpha` is 2 and `label_weight` 1; here, unless given, both grow with the total
    weight, or else in a large table every score would be close to every other: `alpha` is a tenth of it, and a typical
    labelled record weighs a quarter of `alpha`. `beta` is 10 for each detector.

    >>> votes = [[1, 0], [0, 0], [1, 0], [1, 1], [0, 1], [0, 1], [0, 0], [0, 0]]
    >>> maximise_consensus(votes, alpha=2).scores.round(2).tolist()
    [0.5, 0.25, 0.5, 0.75, 0.5, 0.5, 0.25, 0.25]
    >>> labels = [True, None, None, None, False, None, None, None]
    >>> maximise_consensus(votes, labels, alpha=2).scores.round(2).tolist()
    [0.96, 0.21, 0.55, 0.79, 0.04, 0.45, 0.21, 0.21]
    """
    levels = as_levels(votes)
    detectors, records = levels.shape
    weights = as_weights(weights, records)
    labels = np.full(records, ABSTAIN) if labels is None else as_labels(labels, records)
    alpha = alpha_for(weights.sum()) if alpha is None else positive(alpha, "alpha")
    beta = 10.0 * detectors if beta is None else positive(beta, "beta")
    if label_weight is None:
        label_weight = LABEL_WEIGHT * alpha * records / weights.sum() if weights.any() else 1.0
    label_weight, labelled = positive(label_weight, "label_weight"), labels != ABSTAIN

    consensus = Consensus(_ladders(detectors), memory=math.inf)
    consensus.update(levels, weights * ~labelled)
    matrix, target = consensus.equations(alpha)

    # A label is beta more votes, whose q is fixed. So its record's terms are the others', with beta added to d.
    counts, told = (levels != ABSTAIN).sum(axis=0) + beta * labelled, beta * (labels == 1)
    groups = (levels.T[labelled, :, None] == [0, 1]).reshape(-1, 2 * detectors)
    weighted = groups.T * (weights[labelled] * label_weight)
    matrix += np.diag(weighted.sum(axis=1)) - weighted / counts[labelled] @ groups
    target += weighted @ (told[labelled] / counts[labelled])
    beliefs = np.linalg.solve(matrix, target).reshape(-1, 2)

    for cast, (quiet, fired) in zip(levels, beliefs, strict=True):
        told += quiet * (cast == 0) + fired * (cast == 1)
    return Solution(np.divide(told, counts, out=np.zeros(records), where=counts > 0), beliefs)


class IncrementalConsensus:
    """Scores a stream of votes while it learns from them, in constant memory. Batch size changes nothing.

    It solves afresh at intervals that double from 250 records up to `interval`, and each time fades the past to
    `memory` of weight. `interval=1, memory=math.inf` is the paper's form, except that a record is scored before it is
    learned from. A score is u, rescaled so that it is 0 when every vote cast is quiet and 1 when every one fired.

    >>> consensus = IncrementalConsensus(detectors=3, interval=10)
    >>> _ = consensus.update([[1, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 1], [0, 0, 0]] * 20)
    >>> consensus.score([[1, 0, 0], [0, 0, 1], [1, None, 1]]).round(2).tolist()
    [0.43, 0.14, 1.0]
    >>> consensus.teach([[0, 0, 1]], [True])
    >>> consensus.score([[1, 0, 0], [0, 0, 1], [1, None, 1]]).round(2).tolist()
    [0.42, 0.16, 1.0]
    """

    def __init__(self, detectors: int, *, memory: float = MEMORY, interval: int = LONGEST) -> None:
        if not memory > 0:
            raise ValueError(f"memory must be above 0, not {memory}")
        if not isinstance(interval, int | np.integer) or interval < 1:
            raise ValueError(f"interval must be a whole number of records, at least 1, not {interval}")
        self._consensus = Consensus(_ladders(detectors), memory=memory, interval=interval)
        self._detectors = detectors

    def update(self, votes: ArrayLike, weights: ArrayLike = 1) -> Array:
        """A score for each record, from those before it."""
        levels = as_levels(votes, self._detectors)
        return self._consensus.update(levels, as_weights(weights, levels.shape[1]))

    def score(self, votes: ArrayLike) -> Array:
        """Scores without learning."""
        return self._consensus.score(as_levels(votes, self._detectors))

    def teach(self, votes: ArrayLike, labels: ArrayLike) -> None:
        """Replace all the labels, at once; to undo one, teach without it. They never fade.

        A benign label never raises the score of records that vote like it, nor does a malicious one lower it. Labels
        may be wrong, so a vote keeps at least a quarter of the weight that it has without them.
        """
        levels = as_levels(votes, self._detectors)
        labels = as_labels(labels, levels.shape[1])
        self._consensus.teach(levels[:, labels != ABSTAIN], labels[labels != ABSTAIN] == 1)

    def refresh(self) -> None:
        """Solve now, without waiting for the interval."""
        self._consensus.refresh()

    def trust(self) -> list[Trust]:
        """One for each detector."""
        return self._consensus.trust()

    def state(self) -> dict[str, Array]:
        """Everything learned apart from labels, as plain arrays of fixed size. They are live: copy to keep."""
        return self._consensus.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        """Carry on from the state of a consensus that had the same settings."""
        self._consensus.restore(state)


def _ladders(detectors: int) -> list[Ladder]:
    if not isinstance(detectors, int | np.integer) or not 1 <= detectors <= MAX_DETECTORS:
        raise ValueError(f"there must be from 1 to {MAX_DETECTORS} detectors, one to a column, not {detectors}")
    return [Ladder(rungs=1)] * detectors
