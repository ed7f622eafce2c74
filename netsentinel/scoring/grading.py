"""From a panel's votes to a grade, and to a score that says the same."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.model import ABSTAIN
from netsentinel.flows.fields import Flows, has
from netsentinel.flows.records import Trait
from netsentinel.rules.model import Panel
from netsentinel.settings.model import Sensitivity

QUIET, LEAD, ALERT = range(3)
LEAD_LEVEL = 0.3
TAIL_LIMITS = (0.2, 0.05, 0.01, 0.002)
JUST_UNDER = 0.99
NEVER_AN_ALERT = 0.3  # such a lead ranks below those that may become one


class Strictness(NamedTuple):
    alert_level: float
    rungs: int  # by which the required limits on amounts move
    beyond_doubt: float  # amounts this many times those limits alert, whatever the consensus has learned


STRICTNESS: dict[Sensitivity, Strictness] = {
    "low": Strictness(0.7, 1, 4),
    "normal": Strictness(0.5, 0, 1.5),
    "high": Strictness(0.35, -1, 1.5),
}


class Graded(NamedTuple):
    scores: Array
    grades: Array


def climb(values: Array, limits: Sequence[float], sign: int = 1) -> Array:
    """How many of the limits each value reaches. A NaN abstains."""
    levels = np.isnan(values).view(np.int8) * np.int8(ABSTAIN)
    for limit in np.array(limits, np.float32):
        levels += (values >= limit if sign > 0 else values <= limit).view(np.int8)
    return levels


def learned_levels(tails: Array) -> Array:
    return climb(tails, TAIL_LIMITS, sign=-1)


class Grader:
    """A lead needs the first limit of each required rule, and an alert the limit that is required.

    What falls short of a grade scores below that grade's level, so one threshold on the score gives the alerts.
    """

    def __init__(self, panel: Panel, sensitivity: Sensitivity) -> None:
        self._panel, self._rules = panel, list(panel.rules.values())
        self.alert_level, rungs, beyond_doubt = STRICTNESS[sensitivity]
        self._needed: dict[int, int] = {}  # by rule: the level that an alert needs
        self._certain: dict[int, float] = {}  # and the value that is beyond doubt
        for number, rule in enumerate(self._rules):
            if rule.required:
                level = min(max(rule.level_of(rule.required) + rungs * rule.is_volume, 1), len(rule.limits))
                self._needed[number] = level
                if rule.is_volume and rule.at_least:
                    self._certain[number] = beyond_doubt * rule.limits[level - 1]
        self._signs = [list(panel.rules).index(name) for name in panel.signs.of]

    def grade(self, flows: Flows, values: Array, levels: Array, agreed: Array, odds: Array | float) -> Graded:
        """`agreed` is the consensus of each event's votes. `odds` move those that are no alert within their grade."""
        lead, alert = self._qualify(flows, levels)
        alert &= lead
        if self._certain and (doubted := alert & (agreed < self.alert_level)).any():
            doubted &= np.logical_and.reduce([values[rule] >= limit for rule, limit in self._certain.items()])
            agreed = np.where(doubted, self.alert_level, agreed)
        lead &= agreed >= (self._panel.lead_level or LEAD_LEVEL)
        alert &= lead & (agreed >= self.alert_level)
        scores = agreed
        if not alert.all():
            room = (self.alert_level - LEAD_LEVEL) * (JUST_UNDER if self._panel.alerts else NEVER_AN_ALERT)
            place = np.where(lead, agreed, self._progress(values, agreed))
            place = place * odds / (place * odds + 1 - place)
            scores = np.where(alert, agreed, np.where(lead, LEAD_LEVEL + room * place, LEAD_LEVEL * JUST_UNDER * place))
        return Graded(scores, lead.view(np.int8) + alert.view(np.int8))

    def _qualify(self, flows: Flows, levels: Array) -> tuple[Array, Array]:
        panel, lead = self._panel, np.ones(len(flows), bool)
        alert = panel.alerts.passes(flows).copy() if panel.alerts else ~lead
        determined = []
        for number, (level, rule) in enumerate(zip(levels, self._rules, strict=False)):
            if rule.required:
                excused = (level == ABSTAIN) & rule.if_known
                lead &= (level > 0) | excused
                alert &= (level >= self._needed[number]) | excused
            if rule.determined:
                determined.append(level >= rule.level_of(rule.determined))
        if determined:
            lead &= np.logical_or.reduce([~has(flows, Trait.EXPOSED), *determined])
        if self._signs:
            signs = (levels[self._signs] > 0).sum(axis=0, dtype=np.int8)
            lead &= signs >= panel.signs.lead
            alert &= signs >= panel.signs.alert
        return lead, alert

    def _progress(self, values: Array, agreed: Array) -> Array:
        """How near an event is to a lead, from 0 to 1. Signs that many flows show count for little by themselves."""
        required = [
            np.fmin(value / rule.limits[0] if rule.sign > 0 else rule.limits[0] / np.maximum(value, 1), 1)
            for value, rule in zip(values, self._rules, strict=True)
            if rule.required
        ]
        return np.prod(required, axis=0) * (1 + agreed) / 2 if required else agreed**2 / 2
