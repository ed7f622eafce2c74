"""Measuring a batch for every rule. A measure that several rules share is taken once."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows
from netsentinel.rules.conditions import Filter
from netsentinel.rules.model import Amount, Panel, Rule
from netsentinel.rules.subjects import CAPACITY, Places, Subjects
from netsentinel.rules.tallies import Distinct, Feed, Sum, steps_of

MIN_FOR_SHARE = 10  # a share of fewer is chance, so the rule abstains
EVERY_FLOW = Filter()


class Measure(NamedTuple):
    subject: tuple[str, ...]
    flows: Filter
    of: str
    window: int


class Readings(NamedTuple):
    """Every measure's value at every event of a batch."""

    places: dict[tuple[str, ...], Places]
    totals: dict[Measure, Array]

    def value(self, panel: Panel, rule: Rule) -> Array:
        """NaN where the rule abstains."""
        part, *whole = (self.totals[measure] for measure in _measures(panel, rule))
        if not whole:
            return part
        return np.minimum(part, whole[0]) / np.where(whole[0] >= MIN_FOR_SHARE, whole[0], np.float32("nan"))


def _measures(panel: Panel, rule: Rule) -> list[Measure]:
    filters = [panel.flows, EVERY_FLOW] if rule.share else [panel.flows]
    return [Measure(panel.subject, flows, rule.of, rule.over) for flows in filters]


def _values(flows: Flows, measure: Measure) -> Array:
    """What each event adds to a sum, or the value that it shows to a distinct count."""
    if measure.of == "flows":
        return flows["opens"].astype(np.float32)
    if measure.of in get_args(Amount):  # a slice longer than the window has only part of its volume in it
        return (flows[measure.of] * (measure.window / np.maximum(flows["span"], measure.window))).astype(np.float32)
    return flows[measure.of].astype(np.int64, copy=False)


class RuleEngine:
    def __init__(self, panels: Iterable[Panel], capacity: int = CAPACITY) -> None:
        measures = dict.fromkeys(
            measure for panel in panels for rule in panel.rules.values() for measure in _measures(panel, rule)
        )
        self._tallies = {
            measure: (Sum if measure.of in get_args(Amount) else Distinct)(capacity) for measure in measures
        }
        self._subjects = {
            subject: Subjects(max(measure.window for measure in measures if measure.subject == subject), capacity)
            for subject in dict.fromkeys(measure.subject for measure in measures)
        }

    @property
    def evictions(self) -> int:
        tables: list[Subjects | Sum | Distinct] = [*self._subjects.values(), *self._tallies.values()]
        return sum(table.evictions for table in tables)

    def read(self, flows: Flows) -> Readings:
        places = {
            subject: table.locate(flows.key(subject), flows["clock"]) for subject, table in self._subjects.items()
        }
        steps = {window: steps_of(flows["clock"], window) for window in {measure.window for measure in self._tallies}}
        totals = {
            measure: tally.update(
                Feed(
                    places[measure.subject], steps[measure.window], measure.flows.passes(flows), _values(flows, measure)
                )
            )
            for measure, tally in self._tallies.items()
        }
        return Readings(places, totals)
