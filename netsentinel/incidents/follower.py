"""Sorting one panel's flagged events into episodes."""

import math
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.state import revive
from netsentinel.flows.conditions import pass_all
from netsentinel.flows.fields import Flows
from netsentinel.incidents.episode import Episode, Peak
from netsentinel.incidents.lookback import BYSTANDER, COUNTED, UNFLAGGED, Claims, Flagged, LookBack, Ring, Seen
from netsentinel.names.stage import Names
from netsentinel.scoring.grading import ALERT
from netsentinel.scoring.panel import Jury, Verdict
from netsentinel.scoring.scorer import Scored
from netsentinel.support.times import MINUTE
from netsentinel.tallies.subjects import Subjects
from netsentinel.tallies.windows import Distinct, Feed, steps_of

MAX_OPEN = 1 << 15
MAX_VICTIMS = 256  # that are remembered for each attacker
# This many sources doing one thing to one target within a minute are decoys or a botnet, not coincidence.
SMALLEST_CROWD, CROWD_WINDOW = 5, MINUTE
DOUBTS = 2  # quiet votes added to each panel's, so that one of one is less support than nine of ten
GRADE_WEIGHT = np.int16(1000)  # more than a panel has votes


class Change(Enum):
    OPENED = auto()
    ALERTED = auto()
    NEW_VICTIM = auto()  # an attacker's alert has come to cover one more host


class Turn(NamedTuple):
    """A moment in an episode that bears on others."""

    position: int
    change: Change
    episode: Episode
    flows: Flows  # they end with the event that did it

    @property
    def clock(self) -> int:
        return int(self.flows["clock"][-1])


class Follower:
    KEPT = ("_look_back", "_parties", "_targets", "_attackers")

    def __init__(self, jury: Jury, ring: Ring, names: Names) -> None:
        self.jury, self._ring, self._names = jury, ring, names
        self._look_back = LookBack(ring, jury.panel.longest_window)
        self._parties = Subjects(jury.panel.quiet, 4 * MAX_OPEN)
        self._targets, self._attackers = Subjects(CROWD_WINDOW, MAX_OPEN), Distinct(MAX_OPEN)
        self._open: dict[int, Episode] = {}  # by number, which is the birth of its party's row
        self.unfollowed = 0

    def occupy(self) -> None:
        self._look_back.occupy()

    def follow(self, scored: Scored) -> Iterator[Turn]:
        """Take in the batch that entered the ring last."""
        if not (verdict := scored.verdicts.get(self.jury.name)):
            return
        chosen = np.flatnonzero(verdict.grades)
        rows = verdict.rows[chosen]
        if not len(rows):
            claims = self._claim(scored.flows, verdict, UNFLAGGED)
            self._add_facts(claims, _groups(claims.episodes))
            return
        flagged = scored.flows.take(rows)
        usual, other, is_other = self._parties_of(flagged)
        numbers = self._parties.locate(np.where(is_other, ~flagged[other], flagged[usual]), flagged["clock"]).births
        claims = self._claim(scored.flows, verdict, Flagged(rows, numbers))
        strengths, claimed = _strengths(self.jury, verdict, chosen), dict(_groups(claims.episodes))
        for number, own in _groups(numbers):
            if number not in self._open and len(self._open) < MAX_OPEN:
                position = self._ring.batch_position + int(rows[own[0]])
                self._open[number] = Episode(self.jury, other if is_other[own[0]] else usual, number, position)
                yield self._begin(self._open[number], claims, claimed[number])
            if episode := self._open.get(number):
                yield from self._advance(episode, scored, chosen[own], strengths[own])
            else:
                self.unfollowed += len(own)
        self._add_facts(claims, claimed.items())

    def take_up(self, saved: dict[str, Any]) -> Episode:
        """An episode from a checkpoint."""
        episode = self._open[saved["number"]] = revive(Episode(self.jury, "", 0, 0), saved)
        return episode

    def keep_only(self, wanted: Callable[[Episode], bool]) -> None:
        self._open = {number: episode for number, episode in self._open.items() if wanted(episode)}

    def _parties_of(self, flagged: Flows) -> tuple[str, str, Array]:
        """The field that names an event's party; another that does so when a crowd attacks it; and when that is."""
        panel, per = self.jury.panel, self.jury.behaviour.one_incident_per
        never = np.zeros(len(flagged), bool)
        if per != "attack":
            return per, per, never
        if not panel.target or panel.party != "src":
            field = panel.target or panel.party
            return field, field, never
        places = self._targets.locate(flagged[panel.target], flagged["clock"])
        feed = Feed(places, steps_of(flagged["clock"], CROWD_WINDOW), np.ones(len(flagged), bool), flagged["src"])
        return "src", panel.target, self._attackers.update(feed) >= SMALLEST_CROWD

    def _claim(self, flows: Flows, verdict: Verdict, flagged: Flagged) -> Claims:
        kinds = verdict.counted * COUNTED
        if len(verdict.rows) < len(verdict.seen):
            kinds = np.maximum(kinds, BYSTANDER * pass_all(self.jury.panel.whole_attack, flows)[verdict.seen])
        return self._look_back.claim(Seen(verdict.seen, verdict.places, kinds), flagged)

    def _add_facts(self, claims: Claims, groups: Iterable[tuple[int, Array]]) -> None:
        for number, own in groups:
            if episode := self._open.get(number):
                episode.facts.add(self._ring.flows(claims.positions[own]))

    def _begin(self, episode: Episode, claims: Claims, own: Array) -> Turn:
        """Its opening is what its first flagged event claimed, less the bystanders."""
        own = own[: np.argmax(claims.positions[own] == episode.position) + 1]
        opening = self._ring.flows(claims.positions[own[claims.kinds[own] == COUNTED]])
        episode.begin(opening)
        first = int(claims.positions[own[0]])
        episode.facts.totals().trace.look_before(self._ring, first, episode.position, opening, episode.host)
        return Turn(episode.position, Change.OPENED, episode, opening)

    def _turns_at_alerts(self, episode: Episode, flows: Flows, rows: Array) -> Iterator[Turn]:
        turns = [] if episode.alert else [(Change.ALERTED, rows[0])]
        room = MAX_VICTIMS - len(episode.victims)
        if room and episode.party == "src" and self.jury.panel.target == "dst":
            rows = rows[~np.isin(flows["dst"][rows], episode.victims)]
            rows = np.sort(rows[np.unique(flows["dst"][rows], return_index=True)[1]])[:room]
            episode.victims += flows["dst"][rows].tolist()
            turns += [(Change.NEW_VICTIM, row) for row in rows]
        for change, row in turns:
            yield Turn(self._ring.batch_position + int(row), change, episode, flows.take(np.array([row])))

    def _advance(self, episode: Episode, scored: Scored, own: Array, strengths: Array) -> Iterator[Turn]:
        """`own` are its flagged events, as indexes into the verdict."""
        verdict = scored.verdicts[self.jury.name]
        some = slice(None) if len(own) == len(verdict.rows) else own
        if (not episode.alert or episode.party == "src") and (alerts := verdict.grades[some] == ALERT).any():
            yield from self._turns_at_alerts(episode, scored.flows, verdict.rows[some][alerts])
        episode.changed = True
        episode.flagged_at(scored.flows["clock"][verdict.rows[some]])
        episode.score = max(episode.score, float(verdict.scores[some].max()))
        episode.highest = np.fmax(episode.highest, np.fmax.reduce(verdict.values[:, some], axis=1))
        if strengths[strongest := strengths.argmax()] > episode.strength:
            episode.strength, episode.peak = strengths[strongest], self._peak(scored, own[strongest])

    def _peak(self, scored: Scored, index: int) -> Peak:
        jury, verdict, flows = self.jury, scored.verdicts[self.jury.name], scored.flows
        fired = sum(max(level, 0) for level in verdict.levels[: len(jury.panel.rules), index].tolist())
        row = verdict.rows[index]
        interval, name, query = (flows[field].item(row) for field in ("interval", "name", "query"))
        return Peak(
            grade=int(verdict.grades[index]),
            support=fired / (jury.rule_votes + DOUBTS),
            values=scored.values(jury, index),
            event=flows.events.take([row]),
            interval=0.0 if math.isnan(interval) else interval,
            name=self._names.text(name) if name else None,
            query=self._names.text(query) if query else None,
        )


def _strengths(jury: Jury, verdict: Verdict, chosen: Array) -> Array:
    """One number that orders events: by grade, then by rules' votes, then by how far they are past the limits."""
    some = slice(None) if len(chosen) == len(verdict.rows) else chosen
    votes, excess = verdict.grades[some] * GRADE_WEIGHT, np.zeros(len(chosen), np.float32)
    for values, levels, rule in zip(verdict.values, verdict.levels, jury.panel.rules.values(), strict=False):
        votes += np.maximum(levels[some], 0)
        if rule.is_volume or rule.of in ("time", "age"):
            excess += np.fmax(values[some], 0) / rule.limits[-1]
    return votes + (1 - 1 / (1 + excess.astype(float))) if jury.panel.rules else verdict.scores[some]


def _groups(labels: Array) -> list[tuple[int, Array]]:
    """Each label with its indexes, in order."""
    if not len(labels) or (labels == labels[0]).all():
        return [(int(label), np.arange(len(labels))) for label in labels[:1]]
    order = np.argsort(labels, kind="stable")
    distinct, firsts = np.unique(labels[order], return_index=True)
    bounds = pairwise([*firsts.tolist(), len(order)])
    return [(label, order[begin:end]) for label, (begin, end) in zip(distinct.tolist(), bounds, strict=True)]
