"""A panel in session: its members vote on each event, and its own consensus weighs the votes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.model import Consensus, Ladder
from netsentinel.consensus.trust import Trust
from netsentinel.context.roles import Roles
from netsentinel.documents.model import identify
from netsentinel.flows.fields import Flows
from netsentinel.rules.engine import RuleEngine
from netsentinel.rules.model import Panel
from netsentinel.rules.order import Seat
from netsentinel.scoring.grading import ALERT, LEAD, QUIET, TAIL_LIMITS, Graded, Grader, climb, learned_levels
from netsentinel.scoring.labels import Finding, Label, Precedents
from netsentinel.settings.model import Sensitivity
from netsentinel.tallies.subjects import Places

# Burst detectors agree with one another, and are blind to a slow attack. However many sit on a panel they have
# this much of its say: enough to tip a doubtful case, but not to outvote the rules.
LEARNED_SAY = 0.25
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
    rows: Array  # the events that did; the next four have an entry for each
    values: Array  # a row for each rule
    levels: Array  # a row for each rule, then for each learned detector
    scores: Array
    grades: Array  # QUIET, LEAD or ALERT
    explained: Array  # the rows that reached an alert, or that are known to be benign
    vouched: Array  # the rows that a label kept from being flagged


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
        self.identity = identify(
            self.name, self.scope, self.behaviour.one_incident_per, panel.subject, self.members, ladders
        )
        self.consensus, self.grader = Consensus(ladders), Grader(self.panel, sensitivity)
        self._precedents = Precedents(self.name, self.panel, [])

    def teach(self, labels: Sequence[Label]) -> None:
        """These take the place of any earlier labels."""
        self._precedents = Precedents(self.name, self.panel, labels)
        self.consensus.teach(self.levels_of(self._precedents.findings), self._precedents.malicious)

    def levels_of(self, findings: Sequence[Finding]) -> Array:
        """The votes that today's members would cast: a row for each, and a column for each finding."""
        values = np.array([[each.values.get(member, np.nan) for each in findings] for member in self.members], "f4")
        learned = [learned_levels(tails) for tails in values[len(self.panel.rules) :]]
        return np.array(self._rule_levels(values) + learned)

    def trust(self) -> dict[str, Trust]:
        return dict(zip(self.members, self.consensus.trust(), strict=True))

    def judge(self, view: View, learned: Mapping[str, Array], odds: Array | float, roles: Roles) -> Verdict:
        """`learned` has each detector's levels, and `odds` what labels say of each event, for the whole batch."""
        panel = self.panel
        counted = panel.flows.passes(view.flows)
        flows, rows = view.engine.passing(panel.flows), view.engine.among(panel.flows, view.rows)
        values = np.empty((len(panel.rules), len(rows)), np.float32)
        for value, rule in zip(values, panel.rules.values(), strict=True):
            value[:] = view.engine.value(panel, rule)
        allowing = self._allowing_for(roles, flows, values)
        votes = (learned[name] for name in panel.learned)
        levels = np.array(
            self._rule_levels(allowing) + [each if len(each) == len(rows) else each.take(rows) for each in votes]
        )
        agreed = self.consensus.update(levels, flows["weight"])
        scores, grades = self.grader.grade(
            flows, allowing, levels, agreed, odds[rows] if isinstance(odds, np.ndarray) else odds
        )
        explained, vouched = grades == ALERT, rows[:0]
        if self._precedents.findings:
            benign, malicious = self._precedents.recall(flows, values)
            explained[benign], vouched = True, rows[benign[grades[benign] != QUIET]]
            self._follow_precedents(benign, malicious, Graded(scores, grades))
        places = view.engine.places(panel.subject)
        return Verdict(view.rows, places, counted, rows, values, levels, scores, grades, rows[explained], vouched)

    def _rule_levels(self, values: Iterable[Array]) -> list[Array]:
        rules = self.panel.rules.values()
        return [climb(value, rule.limits, rule.sign) for value, rule in zip(values, rules, strict=False)]

    def _allowing_for(self, roles: Roles, flows: Flows, values: Array) -> Array:
        leeway = roles.leeway(flows, self.panel.party, self.panel.roles)
        if leeway is None:
            return values
        rules = self.panel.rules.values()
        return np.where([[rule.is_volume] for rule in rules], values / leeway, values)

    def _follow_precedents(self, benign: Array, malicious: Array, graded: Graded) -> None:
        scores, grades = graded
        scores[benign], grades[benign] = scores[benign] * VOUCHED, QUIET
        if self.panel.alerts:
            doubted = malicious[grades[malicious] == LEAD]
            scores[doubted], grades[doubted] = self.grader.alert_level, ALERT
