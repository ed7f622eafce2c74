"""A panel in session: its members vote on each event, and its own consensus weighs the votes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.model import ABSTAIN, Consensus, Ladder
from netsentinel.flows.fields import Flows
from netsentinel.rules.engine import Readings
from netsentinel.rules.model import Behaviour, Panel
from netsentinel.rules.subjects import Places

TAIL_LIMITS = (0.2, 0.05, 0.01, 0.002)
# Burst detectors agree with one another, and are blind to a slow attack. However many sit on a panel they have
# this much of its say: enough to tip a doubtful case, but not to outvote the rules.
LEARNED_SAY = 0.25
LEAD_LEVEL, ALERT_LEVEL = 0.3, 0.5
QUIET, LEAD, ALERT = range(3)


class Verdict(NamedTuple):
    """What a panel made of a batch. The arrays after `rows` have an entry for each of those."""

    places: Places
    counted: Array  # whether each event passed the panel's filter
    rows: Array  # the events that did
    values: Array  # a row for each rule
    levels: Array  # a row for each rule, then for each learned detector
    scores: Array
    grades: Array  # QUIET, LEAD or ALERT


def climb(values: Array, limits: Sequence[float]) -> Array:
    """How many of the limits each value reaches. A NaN abstains."""
    levels = np.isnan(values).view(np.int8) * np.int8(ABSTAIN)
    for limit in limits:
        levels += (values >= np.float32(limit)).view(np.int8)
    return levels


def learned_levels(tails: Array) -> Array:
    return climb(-tails, [-limit for limit in TAIL_LIMITS])


class Jury:
    def __init__(self, name: str, behaviour: Behaviour) -> None:
        self.name, self.behaviour = name, behaviour
        self.panel: Panel = behaviour.panels[name]
        ladders = [Ladder(len(rule.at_least)) for rule in self.panel.rules.values()]
        self.rule_votes = sum(ladder.rungs for ladder in ladders)
        for _ in self.panel.learned:
            share = LEARNED_SAY / (1 - LEARNED_SAY) / len(self.panel.learned)
            ladders.append(Ladder(len(TAIL_LIMITS), share * self.rule_votes / len(TAIL_LIMITS)))
        self._consensus = Consensus(ladders)

    def judge(self, flows: Flows, readings: Readings, learned: Mapping[str, Array]) -> Verdict:
        panel = self.panel
        counted = panel.flows.passes(flows)
        rows = np.flatnonzero(counted)
        chosen = slice(None) if len(rows) == len(flows) else rows
        values = np.array([readings.value(panel, rule)[chosen] for rule in panel.rules.values()])
        levels = np.array(
            [climb(value, rule.at_least) for value, rule in zip(values, panel.rules.values(), strict=True)]
            + [learned[name][chosen] for name in panel.learned]
        )
        scores = self._consensus.update(levels, flows["weight"][chosen])
        return Verdict(
            readings.places[panel.subject], counted, rows, values, levels, scores, self._grade(levels, scores)
        )

    def _grade(self, levels: Array, scores: Array) -> Array:
        """A lead needs the first limit of each required rule, and an alert the limit that is required."""
        lead, alert = scores >= LEAD_LEVEL, scores >= ALERT_LEVEL
        for level, rule in zip(levels, self.panel.rules.values(), strict=False):
            if rule.required:
                lead &= level > 0
                alert &= level > rule.at_least.index(rule.required)
        return lead.view(np.int8) + alert.view(np.int8)
