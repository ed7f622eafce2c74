"""Sorting one panel's flagged events into episodes."""

from collections.abc import Iterator

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.panel import Jury, Verdict
from netsentinel.consensus.scorer import Scored
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import MINUTE
from netsentinel.incidents.episode import Episode, Peak, quiet_time
from netsentinel.incidents.lookback import BYSTANDER, COUNTED, Claims, Flagged, LookBack, Ring
from netsentinel.rules.subjects import Subjects
from netsentinel.rules.tallies import Distinct, Feed, steps_of

MAX_OPEN = 1 << 15
# This many sources doing one thing to one target within a minute are decoys or a botnet, not coincidence.
CROWD, CROWD_WINDOW = 5, MINUTE
GRADE_WEIGHT = np.int16(1000)  # more than a panel has votes


class Follower:
    def __init__(self, jury: Jury, ring: Ring) -> None:
        self._jury, self._ring = jury, ring
        self._look_back = LookBack(ring, jury.panel.longest_window)
        self._parties = Subjects(quiet_time(jury), 4 * MAX_OPEN)
        self._targets, self._attackers = Subjects(CROWD_WINDOW, MAX_OPEN), Distinct(MAX_OPEN)
        self._open: dict[int, Episode] = {}  # by number, which is the birth of its party's row
        self.unfollowed = 0

    def follow(self, scored: Scored) -> Iterator[tuple[Episode, Flows]]:
        """Take in the batch that entered the ring last. Yield each new episode with the events that opened it."""
        flows, verdict, panel = scored.flows, scored.verdicts[self._jury.name], self._jury.panel
        chosen = np.flatnonzero(verdict.grades)
        rows = verdict.rows[chosen]
        flagged = flows.take(rows)
        on_target = self._belong_to_target(flagged)
        parties = np.where(on_target, ~flagged[panel.target or "dst"], flagged["src"])
        numbers = self._parties.locate(parties, flagged["clock"]).births
        kinds = np.where(verdict.counted, COUNTED, BYSTANDER * panel.whole_attack.passes(flows))
        claims = self._look_back.claim(verdict.places, kinds, Flagged(rows, numbers))
        strengths, claimed = _strengths(self._jury, verdict)[chosen], dict(_groups(claims.episodes))
        for number, own in _groups(numbers):
            if number not in self._open and len(self._open) < MAX_OPEN:
                party = (panel.target or "dst") if on_target[own[0]] else "src"
                position = self._ring.batch_position + int(rows[own[0]])
                opening = self._opening(claims, claimed[number], position)
                self._open[number] = Episode(self._jury, party, opening, position)
                yield self._open[number], opening
            if not (episode := self._open.get(number)):
                self.unfollowed += len(own)
                continue
            episode.last_flagged = int(flagged["clock"][own[-1]])
            episode.score = max(episode.score, float(verdict.scores[chosen[own]].max()))
            if strengths[strongest := own[strengths[own].argmax()]] > episode.peak.strength:
                episode.peak = self._peak(scored, chosen[strongest], strengths[strongest])
        for number in claimed.keys() & self._open.keys():
            self._open[number].facts.add(self._ring.flows(claims.positions[claimed[number]]))

    def forget_closed(self, clock: int) -> None:
        self._open = {number: episode for number, episode in self._open.items() if episode.is_open(clock)}

    def _opening(self, claims: Claims, own: Array, position: int) -> Flows:
        """What the flagged event at this position claimed, less the bystanders."""
        own = own[: np.argmax(claims.positions[own] == position) + 1]
        return self._ring.flows(claims.positions[own[claims.kinds[own] == COUNTED]])

    def _belong_to_target(self, flagged: Flows) -> Array:
        panel = self._jury.panel
        if panel.party != "src" or not panel.target:
            return np.full(len(flagged), panel.party != "src")
        places = self._targets.locate(flagged[panel.target], flagged["clock"])
        feed = Feed(places, steps_of(flagged["clock"], CROWD_WINDOW), np.ones(len(flagged), bool), flagged["src"])
        return self._attackers.update(feed) >= CROWD

    def _peak(self, scored: Scored, index: int, strength: float) -> Peak:
        panel, verdict = self._jury.panel, scored.verdicts[self._jury.name]
        fired = sum(max(level, 0) for level in verdict.levels[: len(panel.rules), index].tolist())
        tails = {name: float(scored.tails[name][verdict.rows[index]]) for name in panel.learned}
        values = verdict.values[:, index].tolist()
        return Peak(strength, int(verdict.grades[index]), fired / self._jury.rule_votes, values, tails)


def _strengths(jury: Jury, verdict: Verdict) -> Array:
    """One number that orders events: by grade, then by rules' votes, then by how far they are past the limits."""
    if not verdict.grades.any():
        return verdict.scores
    votes, excess = verdict.grades * GRADE_WEIGHT, np.zeros(len(verdict.rows), np.float32)
    for values, levels, rule in zip(verdict.values, verdict.levels, jury.panel.rules.values(), strict=False):
        votes += np.maximum(levels, 0)
        if not rule.share:
            excess += values / rule.at_least[-1]
    return votes + (1 - 1 / (1 + excess.astype(float)))


def _groups(labels: Array) -> list[tuple[int, Array]]:
    """Each label with its indexes, in order."""
    if not len(labels) or (labels == labels[0]).all():
        return [(int(label), np.arange(len(labels))) for label in labels[:1]]
    order = np.argsort(labels, kind="stable")
    distinct, firsts = np.unique(labels[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, firsts[1:]), strict=True))
