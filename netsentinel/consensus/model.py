"""Incremental consensus maximisation, after Gao, Fan, Turaga, Verscheure, Meng, Su and Han, "Consensus Extraction
from Heterogeneous Detectors to Improve Performance over Network Traffic Anomaly Detection" (INFOCOM 2011).

Each vote sorts records into two groups, fired and quiet. A group's q is the mean belief u of its records, drawn
toward its prior by alpha; a record's u is the mean q of its groups. With A the records-by-groups matrix, w the
records' weights and d their numbers of votes, the fixed point solves

    (diag(A'w) + alpha I - A' diag(w / d) A) q = alpha y

so all that a stream needs to keep is A' diag(w / d) A, whose rows sum to A'w.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, helper, kernel, record_type
from netsentinel.compiled.hashing import hash_rows, mix, pick
from netsentinel.consensus.schedule import Schedule

ABSTAIN = -1
ALPHA = 0.1  # of the total weight: a fixed alpha drowns in a long stream, and every score drifts to one half
MIN_ALPHA = 2.0  # the paper's, for the start of a stream
MIN_MARGIN = 0.01  # a vote that contradicts the rest is all but ignored, and never counts backwards
MEMORY = 100_000  # weight; older records fade once there is more

# What a ladder at some level brings: its votes, the margins of those that fired, and the margins of them all.
STANDING = record_type(votes="f8", fired="f8", possible="f8")
PATTERN = record_type(key="i8", weight="f8", votes="f8", score="f8")
PATTERNS = 1024


class Ladder(NamedTuple):
    """Votes that fire in order, so that one number tells them all: the level, which is how many fired."""

    rungs: int
    say: float = 1.0  # how many votes each rung counts as


class Ballots(NamedTuple):
    """Most records vote as some recent one did, so each pattern of votes is scored, and added up, once."""

    patterns: Array
    members: Array  # [pattern, ladder]: the ladder's standing in it
    firsts: Array  # each ladder's standing at level 0
    standings: Array
    overlap: Array  # the lower triangle of A' diag(w / d) A, with standings in place of groups


@helper
def _settle(ballots: Ballots, slot: int) -> None:
    """Move a pattern's weight into the overlap."""
    pattern, members = ballots.patterns[slot], ballots.members[slot]
    if pattern.weight and pattern.votes:
        for ladder in range(len(members)):
            for other in range(ladder + 1):
                ballots.overlap[members[ladder], members[other]] += pattern.weight / pattern.votes
    pattern.weight = 0


@kernel
def _settle_all(ballots: Ballots) -> None:
    for slot in range(len(ballots.patterns)):
        _settle(ballots, slot)


@helper
def _learn_pattern(ballots: Ballots, slot: int, levels: Array, key: int) -> None:
    votes = fired = possible = 0.0
    for ladder in range(len(levels)):
        ballots.members[slot, ladder] = ballots.firsts[ladder] + levels[ladder]
        standing = ballots.standings[ballots.members[slot, ladder]]
        votes, fired, possible = votes + standing.votes, fired + standing.fired, possible + standing.possible
    pattern = ballots.patterns[slot]
    pattern.key, pattern.votes, pattern.score = key, votes, fired / possible if votes else 0.0


@kernel
def _update(ballots: Ballots, levels: Array, salts: Array, weights: Array, scores: Array) -> None:
    for row in range(len(scores)):
        summed = 0
        for ladder in range(len(levels)):
            summed += salts[ladder] * levels[ladder, row]
        key = mix(0, summed) | 1
        slot = pick(key, len(ballots.patterns))
        pattern = ballots.patterns[slot]
        if pattern.key != key:
            _settle(ballots, slot)
            _learn_pattern(ballots, slot, levels[:, row], key)
        pattern.weight += weights[row]
        scores[row] = pattern.score


class Consensus:
    """Scores records by their votes, and learns from them how far each vote is to be believed.

    A score is u, rescaled so that it is 0 when every vote cast is quiet and 1 when every one fired.

    >>> consensus = Consensus([Ladder(rungs=1), Ladder(rungs=3)])
    >>> consensus.update(np.array([[0, 1, 1, ABSTAIN], [0, 1, 3, 1]]), np.ones(4)).round(2).tolist()
    [0.0, 0.5, 1.0, 0.33]
    """

    def __init__(self, ladders: Sequence[Ladder]) -> None:
        self._schedule = Schedule()
        self._groups = _groups_by_standing(ladders)
        self._salts = hash_rows(np.arange(len(ladders))) >> 16  # small enough that their sums cannot overflow
        self._ballots = Ballots(
            np.zeros(PATTERNS, PATTERN),
            np.zeros((PATTERNS, len(ladders)), np.uint16),
            np.cumsum([1] + [ladder.rungs + 2 for ladder in ladders[:-1]]),
            np.zeros(len(self._groups), STANDING),
            np.zeros((len(self._groups), len(self._groups))),
        )
        self._standings, self._overlap = self._ballots.standings, self._ballots.overlap
        self.refresh()

    def update(self, levels: Array, weights: Array) -> Array:
        """`levels` has a row for each ladder and a column for each record."""
        scores = np.empty(len(weights))
        for rows, refresh in self._schedule.split(len(weights)):
            some = np.ascontiguousarray(levels[:, rows], np.int8)
            _update(self._ballots, some, self._salts, weights[rows], scores[rows])
            if refresh:
                self.refresh()
        return scores

    def beliefs(self, alpha: float | None = None) -> Array:
        """q for the records so far: a row for each vote, holding its quiet group's and its fired group's."""
        _settle_all(self._ballots)
        overlap = self._overlap + np.tril(self._overlap, -1).T
        shared = self._groups.T @ overlap @ self._groups
        sizes = shared.sum(axis=1)
        alpha = alpha or max(ALPHA * self._weight(), MIN_ALPHA)
        # A vote with less say has lighter groups, and its prior is lighter to match.
        pull = alpha * self._groups.max(axis=0)
        priors = np.tile([0.0, 1.0], len(sizes) // 2)
        return np.linalg.solve(np.diag(sizes + pull) - shared, pull * priors).reshape(-1, 2)

    def refresh(self) -> None:
        _settle_all(self._ballots)
        self._ballots.patterns["key"] = 0  # their scores are about to change
        self._overlap *= MEMORY / max(self._weight(), MEMORY)
        quiet, fired = self.beliefs().T
        margins = np.maximum(fired - quiet, MIN_MARGIN)
        self._standings["votes"] = self._groups.sum(axis=1)
        self._standings["fired"] = self._groups[:, 1::2] @ margins
        self._standings["possible"] = self._groups @ margins.repeat(2)

    def _weight(self) -> float:
        """The records' total weight: each added w / d to its standings' own cells, whose votes sum to d."""
        return float(self._overlap.diagonal() @ self._groups.sum(axis=1))


def _groups_by_standing(ladders: Sequence[Ladder]) -> Array:
    """A row for each level of each ladder, abstention first, with its say in the groups that it joins."""
    groups = np.zeros((sum(ladder.rungs + 2 for ladder in ladders), 2 * sum(ladder.rungs for ladder in ladders)))
    standing = vote = 0
    for rungs, say in ladders:
        for level in range(rungs + 1):
            for rung in range(rungs):
                groups[standing + 1 + level, 2 * (vote + rung) + (rung < level)] = say
        standing, vote = standing + rungs + 2, vote + rungs
    return groups
