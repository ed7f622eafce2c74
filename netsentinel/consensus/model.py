"""Incremental consensus maximisation, after Gao, Fan, Turaga, Verscheure, Meng, Su and Han, "Consensus Extraction
from Heterogeneous Detectors to Improve Performance over Network Traffic Anomaly Detection" (INFOCOM 2011).

Each vote sorts records into two groups, fired and quiet. A group's q is the mean belief u of its records, drawn
toward its prior by alpha; a record's u is the mean q of its groups. With A the records-by-groups matrix, w the
records' weights and d their numbers of votes, the fixed point solves

    (diag(A'w) + alpha I - A' diag(w / d) A) q = alpha y

so all that a stream needs to keep is A' diag(w / d) A, whose rows sum to A'w.

A vote counts by its margin: its fired group's q less its quiet group's. Labels join their groups after the solve,
in one more of the paper's group steps. So a benign label lowers the q of its own groups and no others: its fired
votes count for less, its quiet ones for more, and its score can only fall. Inside the solve it would reach every
group, and could move its own score the wrong way.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.consensus.ballots import PATTERN, PATTERNS, STANDING, Ballots, count_ballots, score_members, settle_all
from netsentinel.consensus.schedule import LONGEST, Schedule
from netsentinel.consensus.trust import Trust, mean_correlations, share

ABSTAIN = -1
ALPHA = 0.1  # of the total weight: a fixed alpha drowns in a long stream, and every score drifts to one half
MIN_ALPHA = 2.0  # the paper's, for the start of a stream
MIN_MARGIN = 0.01  # a vote that contradicts the rest is all but ignored, and never counts backwards
MEMORY = 100_000  # weight; older records fade once there is more
LABEL_WEIGHT = 0.25  # of alpha, so that a label counts as much after millions of records as before any
MIN_KEPT = 0.25  # of a vote's margin, whatever the labels say: they may be wrong


class Ladder(NamedTuple):
    """Votes that fire in order, so that one number tells them all: the level, which is how many fired."""

    rungs: int
    say: float = 1.0  # how many votes each rung counts as


class Consensus:
    """Scores records by their votes, and learns from them how far each vote is to be believed.

    A score is u, rescaled so that it is 0 when every vote cast is quiet and 1 when every one fired.

    >>> consensus = Consensus([Ladder(rungs=1), Ladder(rungs=3)])
    >>> consensus.update(np.array([[0, 1, 1, ABSTAIN], [0, 1, 3, 1]]), np.ones(4)).round(2).tolist()
    [0.0, 0.5, 1.0, 0.33]
    >>> consensus.teach(np.array([[1], [1]]), np.array([False]))
    >>> consensus.score(np.array([[1, 1], [1, 3]])).round(2).tolist()
    [0.44, 1.0]
    """

    def __init__(self, ladders: Sequence[Ladder], *, memory: float = MEMORY, interval: int = LONGEST) -> None:
        """It remembers `memory` of weight, and is refreshed at least every `interval` records."""
        self._memory, self._schedule = memory, Schedule(interval)
        self._rungs = np.array([ladder.rungs for ladder in ladders])
        self._groups = _groups_by_standing(ladders)
        self._salts = hash_rows(np.arange(len(ladders))) >> 16  # small enough that their sums cannot overflow
        standings, groups = self._groups.shape
        self._ballots = Ballots(
            np.zeros(PATTERNS, PATTERN),
            np.zeros((PATTERNS, len(ladders)), np.uint16),
            np.cumsum([1] + [ladder.rungs + 2 for ladder in ladders[:-1]]),
            np.zeros(standings, STANDING),
            np.zeros((standings, standings)),
        )
        self._standings, self._overlap = self._ballots.standings, self._ballots.overlap
        self._standings["votes"] = self._groups.sum(axis=1)
        self._solved = np.zeros((2, groups))  # at the last refresh: each group's q, and its weight counted in labels
        self._labels = np.zeros((2, standings))  # how many benign ones, and malicious ones, had each standing
        self.refresh()

    def update(self, levels: Array, weights: Array) -> Array:
        """`levels` has a row for each ladder and a column for each record."""
        scores = np.empty(len(weights))
        for rows, refresh in self._schedule.split(len(weights)):
            some = np.ascontiguousarray(levels[:, rows], np.int8)
            count_ballots(self._ballots, some, self._salts, weights[rows], scores[rows])
            if refresh:
                self.refresh()
        return scores

    def score(self, levels: Array) -> Array:
        """Scores without learning."""
        return self._scores_of(self._members(levels))

    def teach(self, levels: Array, malicious: Array) -> None:
        """Replace all the labels, at once. `levels` has a column for each.

        Labels move how much each vote counts, so a record whose votes are unanimous keeps its 0 or 1.
        """
        members, malicious = self._members(levels), np.asarray(malicious, bool)
        if malicious.shape != (len(members),):
            raise ValueError(f"there are votes for {len(members)} labels, but labels of the shape {malicious.shape}")
        for counts, chosen in zip(self._labels, (~malicious, malicious), strict=True):
            counts[:] = np.bincount(members[chosen].ravel(), minlength=len(counts))
        self._weigh_votes()

    def trust(self) -> list[Trust]:
        """One for each ladder."""
        firsts, standings = self._ballots.firsts[:, None], np.arange(len(self._standings))
        quiet, fired = standings == firsts, (standings > firsts) & (standings <= firsts + self._rungs[:, None])
        overlap, voted = _mirrored(self._settled()), quiet | fired
        says, weights = quiet @ self._standings["possible"], overlap @ self._standings["votes"]
        benign, malicious = self._labels
        figures = (
            says / says.sum(),
            share(fired @ weights, voted @ weights),
            mean_correlations(overlap, quiet, fired),
            share(quiet @ benign + fired @ malicious, voted @ (benign + malicious)),
        )
        return [Trust(*row) for row in np.transpose(figures).tolist()]

    def state(self) -> dict[str, Array]:
        """Everything learned apart from labels, as plain arrays of fixed size. They are live: copy to keep."""
        patterns = {f"pattern_{field}": self._ballots.patterns[field] for field in ("key", "weight", "votes")}
        learned = {"members": self._ballots.members, "overlap": self._overlap, "solved": self._solved}
        return patterns | learned | self._schedule.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        """Carry on from the state of a consensus that had the same ladders. The labels stay as they are."""
        own = self.state()
        if any(name not in state or state[name].shape != array.shape for name, array in own.items()):
            raise ValueError("that is not the state of a consensus with these members")
        for name, array in own.items():
            array[...] = state[name]
        self._weigh_votes()

    def beliefs(self, alpha: float) -> Array:
        """q for the records so far: a row for each vote, holding its quiet group's and its fired group's."""
        return np.linalg.solve(*self.equations(alpha)).reshape(-1, 2)

    def equations(self, alpha: float) -> tuple[Array, Array]:
        """The matrix and the right-hand side that q solves, without labels."""
        sizes, shared, priors = self._terms(self._settled(), alpha)
        return np.diag(sizes) - shared, priors

    def refresh(self) -> None:
        settle_all(self._ballots)
        # Each record added w / d to its standings' own cells, whose votes sum to d.
        weight = float(self._overlap.diagonal() @ self._standings["votes"])
        if weight > self._memory:
            self._overlap *= self._memory / weight
        alpha = alpha_for(min(weight, self._memory))
        sizes, shared, priors = self._terms(self._overlap, alpha)
        self._solved[:] = np.linalg.solve(np.diag(sizes) - shared, priors), sizes / (LABEL_WEIGHT * alpha)
        self._weigh_votes()

    def _terms(self, overlap: Array, alpha: float) -> tuple[Array, Array, Array]:
        """A'w + alpha, A' diag(w / d) A, and alpha y."""
        shared = self._groups.T @ _mirrored(overlap) @ self._groups
        # A vote with less say has lighter groups, and its prior is lighter to match.
        pull = alpha * self._groups.max(axis=0)
        return shared.sum(axis=1) + pull, shared, pull * (np.arange(len(pull)) % 2)

    def _weigh_votes(self) -> None:
        beliefs, sizes = self._solved
        benign, malicious = self._labels @ self._groups
        taught = beliefs + (malicious * (1 - beliefs) - benign * beliefs) / (sizes + benign + malicious)
        margins = np.maximum(_margins(taught), MIN_KEPT * _margins(beliefs))
        self._standings["fired"] = self._groups[:, 1::2] @ margins
        self._standings["possible"] = self._groups[:, 1::2] @ margins + self._groups[:, ::2] @ margins
        self._ballots.patterns["score"] = self._scores_of(self._ballots.members)

    def _members(self, levels: Array) -> Array:
        """[record, ladder]: the ladder's standing."""
        if np.ndim(levels) != 2 or len(levels) != len(self._rungs):
            raise ValueError(f"levels must have {len(self._rungs)} rows, not the shape {np.shape(levels)}")
        by_record = np.transpose(levels)
        if not ((by_record >= ABSTAIN) & (by_record <= self._rungs)).all():
            raise ValueError("a level must be ABSTAIN, or from 0 to its ladder's number of rungs")
        return np.ascontiguousarray(by_record + self._ballots.firsts, np.uint16)

    def _scores_of(self, members: Array) -> Array:
        scores = np.empty(len(members))
        score_members(self._standings, members, scores)
        return scores

    def _settled(self) -> Array:
        """The overlap, up to date. It is a copy, so that looking cannot change how later sums are rounded."""
        copy = self._ballots._replace(patterns=self._ballots.patterns.copy(), overlap=self._overlap.copy())
        settle_all(copy)
        return copy.overlap


def alpha_for(weight: float) -> float:
    return max(ALPHA * weight, MIN_ALPHA)


def _mirrored(triangle: Array) -> Array:
    return triangle + np.tril(triangle, -1).T


def _margins(beliefs: Array) -> Array:
    return np.maximum(beliefs[1::2] - beliefs[::2], MIN_MARGIN)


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
