"""The kernels of the consensus: scoring records by their votes, and adding them to the overlap that model.py solves."""

from typing import NamedTuple

from netsentinel.compiled import Array, helper, kernel, record_type
from netsentinel.compiled.hashing import mix, pick

# What a ladder at some level brings: its votes, the margins of those that fired, and the margins of them all.
STANDING = record_type(votes="f8", fired="f8", possible="f8")
PATTERN = record_type(key="i8", weight="f8", votes="f8", score="f8")
PATTERNS = 1024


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
def settle_all(ballots: Ballots) -> None:
    for slot in range(len(ballots.patterns)):
        _settle(ballots, slot)


@helper
def _tally(standings: Array, members: Array) -> tuple[float, float]:
    """A record's number of votes, and its score."""
    votes = fired = possible = 0.0
    for member in members:
        standing = standings[member]
        votes, fired, possible = votes + standing.votes, fired + standing.fired, possible + standing.possible
    return votes, fired / possible if votes else 0.0


@kernel
def score_members(standings: Array, members: Array, scores: Array) -> None:
    for row in range(len(scores)):
        scores[row] = _tally(standings, members[row])[1]


@helper
def _learn_pattern(ballots: Ballots, slot: int, levels: Array, key: int) -> None:
    for ladder in range(len(levels)):
        ballots.members[slot, ladder] = ballots.firsts[ladder] + levels[ladder]
    pattern = ballots.patterns[slot]
    pattern.key = key
    pattern.votes, pattern.score = _tally(ballots.standings, ballots.members[slot])


@kernel
def count_ballots(ballots: Ballots, levels: Array, salts: Array, weights: Array, scores: Array) -> None:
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
