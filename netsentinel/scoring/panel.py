"""A panel in session: its members vote on each event, and its own consensus weighs the votes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.model import Consensus, Ladder
from netsentinel.consensus.trust import Trust
from netsentinel.context.roles import Roles
from netsentinel.documents.model import identify
from netsentinel.flows.fields import Flows, pick_rows
from netsentinel.rules.engine import RuleEngine
from netsentinel.rules.model import Panel
from netsentinel.rules.order import Seat
from netsentinel.scoring.grading import ALERT, LEAD, QUIET, TAIL_LIMITS, Grader, Ladders, learned_levels
from netsentinel.scoring.labels import Finding, Label, Precedents
from netsentinel.settings.model import Sensitivity
from netsentinel.tallies.subjects import Places

# Burst detectors agree with one another, and are blind to a slow attack. However many sit on a panel they have
# this much of its say: enough to tip a doubtful case, but not to outvote the rules.
LEARNED_SAY = 0.25
REFRESH = 64_000  # events; the margins of votes move slowly, and a refresh costs as much as 20,000 events do
VOUCHED = 0.01  # what is left of the score of a subject that was labelled benign


class View(NamedTuple):
    """The events of a batch that some panels look among, and the engine that has read them."""

    rows: Array
    flows: Flows
    engine: RuleEngine


class Verdict(NamedTuple):
    """What a panel made of a batch."""

    seen: Array  # the events that it looked among; the next two have an entry for each
    places: Places
    counted: Array  # whether it passed the panel's filter
    rows: Array  # the events that did; the next three have an entry for each
    values: Array  # a row for each rule
    levels: Array  # a row for each rule, then for each learned detector
    grades: Array  # QUIET, LEAD or ALERT
    explained: Array  # the rows that reached an alert, or that are known to be benign
    vouched: Array  # the rows that a label kept from being flagged
    scoring: Callable[[], Array]

    @property
    def scores(self) -> Array:
        """For each of `rows`. Most batches have no flagged event, and nobody asks."""
        return self.scoring()


class Jury:
    def __init__(self, seat: Seat, sensitivity: Sensitivity = "normal") -> None:
        self.name, self.behaviour, self.superiors = seat
        self.panel: Panel = self.behaviour.panels[self.name]
        self.members = (*self.panel.rules, *self.panel.learned)
        ladders = [Ladder(len(rule.limits)) for rule in self.panel.rules.values()]
        self.rule_votes = sum(ladder.rungs for ladder in ladders)
        for _ in self.panel.learned:
            share = LEARNED_SAY / (1 - LEARNED_SAY) / len(self.panel.learned)
            ladders.append(Ladder(len(TAIL_LIMITS), share * self.rule_votes / len(TAIL_LIMITS) or 1))
        panel = self.panel
        self.scope = identify(self.behaviour.behaviour, panel.among, panel.yields_to)  # those alike share an engine
        rules = panel.rules.values()
        make_up = panel.subject, self.members, [rule.of for rule in rules], ladders
        self.identity = identify(self.name, self.scope, self.behaviour.one_incident_per, *make_up)
        self.consensus, self.grader = Consensus(ladders, interval=REFRESH), Grader(self.panel, sensitivity)
        self._ladders = Ladders([rule.limits for rule in rules], [rule.sign for rule in rules])
        self._precedents = Precedents(self.name, self.panel, [])

    def teach(self, labels: Sequence[Label]) -> None:
        """These take the place of any earlier labels."""
        self._precedents = Precedents(self.name, self.panel, labels)
        self.consensus.teach(self.levels_of(self._precedents.findings), self._precedents.malicious)

    def levels_of(self, findings: Sequence[Finding]) -> Array:
        """The votes that today's members would cast: a row for each, and a column for each finding."""
        values = np.array([[each.values.get(member, np.nan) for each in findings] for member in self.members], "f4")
        of_rules, tails = np.split(values, [len(self.panel.rules)])
        return np.concatenate([self._ladders.climb(of_rules), learned_levels(tails)])

    def trust(self) -> dict[str, Trust]:
        return dict(zip(self.members, self.consensus.trust(), strict=True))

    def judge(self, view: View, learned: Mapping[str, Array], odds: Array | float, roles: Roles) -> Verdict:
        """`learned` has each detector's levels, and `odds` what labels say of each event, for the whole batch."""
        panel = self.panel
        counted = panel.flows.passes(view.flows)
        passing = view.engine.passing(panel.flows)
        flows, rows = passing.flows, passing.pick(view.rows)
        values = np.empty((len(panel.rules), len(rows)), np.float32)
        for value, rule in zip(values, panel.rules.values(), strict=True):
            value[:] = view.engine.value(panel, rule)
        allowing = self._allowing_for(roles, flows, values)
        levels = self._ladders.climb(allowing, spare_rows=len(panel.learned))
        for level, name in zip(levels[len(values) :], panel.learned, strict=True):
            level[:] = pick_rows(learned[name], rows)
        agreed = self.consensus.update(levels, flows["weight"])
        by_votes = self.grader.grade(flows, allowing, levels, agreed)
        benign, malicious = self._precedents.recall(flows, values)
        confirmed = malicious[by_votes[malicious] == LEAD] if panel.alerts else malicious[:0]
        grades = by_votes.copy()
        grades[benign], grades[confirmed] = QUIET, ALERT
        explained = grades == ALERT
        explained[benign] = True

        @cache
        def scoring() -> Array:
            scores = self.grader.score(by_votes, allowing, agreed, odds[rows] if isinstance(odds, np.ndarray) else odds)
            scores[benign], scores[confirmed] = scores[benign] * VOUCHED, self.grader.alert_level
            return scores

        places, vouched = view.engine.places(panel.subject), rows[benign[by_votes[benign] != QUIET]]
        return Verdict(view.rows, places, counted, rows, values, levels, grades, rows[explained], vouched, scoring)

    def _allowing_for(self, roles: Roles, flows: Flows, values: Array) -> Array:
        leeway = roles.leeway(flows, self.panel.party, self.panel.roles)
        if leeway is None:
            return values
        rules = self.panel.rules.values()
        return np.where([[rule.is_volume] for rule in rules], values / leeway, values)
