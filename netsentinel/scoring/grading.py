"""From a panel's votes to a grade, and to a score that says the same."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, kernel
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


@kernel
def _climb(values: Array, limits: Array, signs: Array, levels: Array) -> None:
    for member in range(len(limits)):
        own, level, sign = values[member], levels[member], signs[member]
        for event in range(len(own)):
            level[event] = ABSTAIN if math.isnan(own[event]) else 0
        for limit in limits[member]:
            if not math.isnan(limit):
                for event in range(len(own)):
                    level[event] += sign * own[event] >= sign * limit


class Ladders:
    """The limits of several members. A sign of -1 means that lower values climb."""

    def __init__(self, limits: Sequence[Sequence[float]], signs: Sequence[int]) -> None:
        self._limits = np.full((len(limits), max(map(len, limits), default=0)), np.nan, np.float32)
        for padded, own in zip(self._limits, limits, strict=True):
            padded[: len(own)] = own
        self._signs = np.array(signs, np.float32)

    def climb(self, values: Array, spare_rows: int = 0) -> Array:
        """How many of its limits each value reaches, with a row for each member. A NaN abstains."""
        levels = np.empty((len(values) + spare_rows, values.shape[1]), np.int8)
        _climb(np.ascontiguousarray(values, np.float32), self._limits, self._signs, levels)
        return levels


@cache
def _tail_ladders(detectors: int) -> Ladders:
    return Ladders([TAIL_LIMITS] * detectors, [-1] * detectors)


def learned_levels(tails: Array) -> Array:
    """`tails` has a row for each detector."""
    return _tail_ladders(len(tails)).climb(tails)


class Grader:
    """A lead needs the first limit of each required rule, and an alert the limit that is required.

    What falls short of a grade scores below that grade's level, so one threshold on the score gives the alerts.
    """

    def __init__(self, panel: Panel, sensitivity: Sensitivity) -> None:
        self._panel, self._rules = panel, list(panel.rules.values())
        self.alert_level, rungs, beyond_doubt = STRICTNESS[sensitivity]
        self._lead_level = panel.lead_level or LEAD_LEVEL
        self._needed: dict[int, int] = {}  # by rule: the level that an alert needs
        self._certain: dict[int, float] = {}  # and the value that is beyond doubt
        for number, rule in enumerate(self._rules):
            if rule.required:
                level = min(max(rule.level_of(rule.required) + rungs * rule.is_volume, 1), len(rule.limits))
                self._needed[number] = level
                if rule.is_volume and rule.at_least:
                    self._certain[number] = beyond_doubt * rule.limits[level - 1]
        self._signs = [list(panel.rules).index(name) for name in panel.signs.of]

    def grade(self, flows: Flows, values: Array, levels: Array, agreed: Array) -> Array:
        """`agreed` is the consensus of each event's votes."""
        lead = self._meets_required(levels, dict.fromkeys(self._needed, 1))
        if not self._certain:
            lead &= agreed >= self._lead_level
        if not lead.any():
            return lead.view(np.int8)
        lead, alert = self._qualify(flows, levels, lead)
        certain = np.zeros(len(flows), bool)
        if self._certain and (doubted := alert & (agreed < self.alert_level)).any():
            certain = doubted & np.logical_and.reduce([values[rule] >= limit for rule, limit in self._certain.items()])
        lead &= (agreed >= self._lead_level) | (certain & (self.alert_level >= self._lead_level))
        alert &= lead & ((agreed >= self.alert_level) | certain)
        return lead.view(np.int8) + alert.view(np.int8)

    def score(self, grades: Array, values: Array, agreed: Array, odds: Array | float) -> Array:
        """`odds` move the events that are no alert within their grade."""
        lead, alert, as_alert = grades != QUIET, grades == ALERT, np.maximum(agreed, self.alert_level)
        if alert.all():
            return as_alert
        room = (self.alert_level - LEAD_LEVEL) * (JUST_UNDER if self._panel.alerts else NEVER_AN_ALERT)
        place = np.where(lead, agreed, self._progress(values, agreed))
        place = place * odds / (place * odds + 1 - place)
        return np.where(alert, as_alert, np.where(lead, LEAD_LEVEL + room * place, LEAD_LEVEL * JUST_UNDER * place))

    def _meets_required(self, levels: Array, needed: Mapping[int, int]) -> Array:
        meets = np.ones(levels.shape[1], bool)
        for number, level in needed.items():
            reached = levels[number] >= level
            meets &= reached | (levels[number] == ABSTAIN) if self._rules[number].if_known else reached
        return meets

    def _qualify(self, flows: Flows, levels: Array, lead: Array) -> tuple[Array, Array]:
        panel = self._panel
        alert = self._meets_required(levels, self._needed) & (panel.alerts.passes(flows) if panel.alerts else False)
        rules = zip(levels, self._rules, strict=False)
        determined = [level >= rule.level_of(rule.determined) for level, rule in rules if rule.determined]
        if determined:
            lead &= np.logical_or.reduce([~has(flows, Trait.EXPOSED), *determined])
        if self._signs:
            signs = (levels[self._signs] > 0).sum(axis=0, dtype=np.int8)
            lead &= signs >= panel.signs.lead
            alert &= signs >= panel.signs.alert
        return lead, alert & lead

    def _progress(self, values: Array, agreed: Array) -> Array:
        """How near an event is to a lead, from 0 to 1. Signs that many flows show count for little by themselves."""
        required = [
            np.fmin(value / rule.limits[0] if rule.sign > 0 else rule.limits[0] / np.maximum(value, 1), 1)
            for value, rule in zip(values, self._rules, strict=True)
            if rule.required
        ]
        return np.prod(required, axis=0) * (1 + agreed) / 2 if required else agreed**2 / 2
