"""Sorting one panel's flagged events into episodes."""

from collections.abc import Iterator

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.panel import Jury, Verdict
from netsentinel.consensus.scorer import Scored
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import MINUTE
from netsentinel.incidents.episode import Episode, Peak, quiet_time
from netsentinel.incidents.lookback import LookBack, Ring
from netsentinel.rules.subjects import Subjects
from netsentinel.rules.tallies import Distinct, Stream, steps_of

MAX_OPEN = 1 << 14
# This many sources doing one thing to one host within a minute are decoys or a botnet, not coincidence.
CROWD, CROWD_WINDOW = 5, MINUTE


class Follower:
    def __init__(self, jury: Jury, ring: Ring) -> None:
        self._jury, self._ring = jury, ring
        self._look_back = LookBack(ring, jury.panel.longest_window)
        self.parties = Subjects(quiet_time(jury), MAX_OPEN)
        self._victims, self._attackers = Subjects(CROWD_WINDOW, MAX_OPEN), Distinct(MAX_OPEN)
        self._open: dict[int, Episode] = {}  # by the birth of the party's row

    def follow(self, scored: Scored) -> Iterator[tuple[Episode, Flows]]:
        """Take in the batch that entered the ring last. Yield each new episode with the events that opened it."""
        flows, verdict = scored.flows, scored.verdicts[self._jury.name]
        chosen = np.flatnonzero(verdict.grades)
        rows, flagged = verdict.rows[chosen], np.zeros(len(flows), bool)
        flagged[rows] = True
        claims = self._look_back.claim(verdict.places, verdict.counted, flagged)
        if not len(rows):
            return
        clocks, on_victim = flows["clock"][rows], self._belong_to_victim(flows, rows)
        births = self.parties.locate(np.where(on_victim, ~flows["dst"][rows], flows["src"][rows]), clocks).births
        strengths = self._strengths(verdict, chosen)
        for own, claimed in zip(_groups(births), _groups(births[claims.claimants]), strict=True):
            first, birth = own[0], int(births[own[0]])
            if birth not in self._open:
                by_first = claimed[(claims.claimants[claimed] == first) & claims.counted[claimed]]
                opening = self._ring.flows(claims.positions[by_first])
                position, party = self._ring.batch_position + int(rows[first]), "dst" if on_victim[first] else "src"
                self._open[birth] = Episode(self._jury, party, opening, position, int(clocks[first]))
                yield self._open[birth], opening
            episode, strongest = self._open[birth], own[strengths[own].argmax()]
            episode.take(self._ring.flows(claims.positions[claimed]), claims.counted[claimed])
            episode.last_flagged = int(clocks[own[-1]])
            episode.score = max(episode.score, float(verdict.scores[chosen[own]].max()))
            if strengths[strongest] > episode.peak.strength:
                episode.peak = self._peak(scored, chosen[strongest], strengths[strongest])

    def forget_closed(self, clock: int) -> None:
        self._open = {birth: episode for birth, episode in self._open.items() if episode.is_open(clock)}

    def _belong_to_victim(self, flows: Flows, rows: Array) -> Array:
        subject = self._jury.panel.subject
        if "src" not in subject or "dst" not in subject:
            return np.full(len(rows), "src" not in subject)
        clocks = flows["clock"][rows]
        places = self._victims.locate(flows["dst"][rows], clocks)
        stream = Stream(places, steps_of(clocks, CROWD_WINDOW), np.ones(len(rows), bool), flows["src"][rows])
        return self._attackers.update(stream) >= CROWD

    def _strengths(self, verdict: Verdict, chosen: Array) -> Array:
        """One number that orders events as `Peak` describes."""
        votes, excess = verdict.grades * np.int16(1000), np.zeros(len(verdict.rows), np.float32)
        for values, levels, rule in zip(verdict.values, verdict.levels, self._jury.panel.rules.values(), strict=False):
            votes += np.maximum(levels, 0)
            if not rule.share:
                excess += values / rule.at_least[-1]
        return (votes + (1 - 1 / (1 + excess.astype(float))))[chosen]

    def _peak(self, scored: Scored, index: int, strength: float) -> Peak:
        panel, verdict = self._jury.panel, scored.verdicts[self._jury.name]
        support = verdict.levels[: len(panel.rules), index].clip(0).sum() / self._jury.rule_votes
        tails = {name: float(scored.tails[name][verdict.rows[index]]) for name in panel.learned}
        return Peak(strength, int(verdict.grades[index]), support, verdict.values[:, index].copy(), tails)


def _groups(labels: Array) -> list[Array]:
    """The indexes of each label, in order."""
    if (labels == labels[0]).all():
        return [np.arange(len(labels))]
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
