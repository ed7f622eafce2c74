"""Measuring a batch for rules. A measure that several rules share is taken once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar, get_args

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.state import revive
from netsentinel.documents.model import identify
from netsentinel.flows.conditions import EVERY_FLOW, Filter
from netsentinel.flows.fields import Flows, Selection
from netsentinel.flows.records import EVENT
from netsentinel.rules.model import Panel
from netsentinel.rules.rule import Amount, Rule
from netsentinel.support.times import HOUR, SECOND
from netsentinel.tallies import history
from netsentinel.tallies.history import Previous, Usual
from netsentinel.tallies.subjects import CAPACITY, Places, Subjects
from netsentinel.tallies.windows import Distinct, Feed, Highest, Sum, steps_of

MIN_FOR_SHARE = 10  # a share of fewer is chance, so the rule abstains
LONGEST_GAP = 2 * HOUR  # two bursts a day apart have not gone on for a day
AMOUNTS, VOLUMES = get_args(Amount), ("packets", "bytes", "reply_bytes", "payload")
FROM_CONTEXT = ("watched", "began_after", "known_for", "users", "nameless", "queries", "data_queries")
UNKNOWN = np.float32("nan")

Tally = TypeVar("Tally")


class Population(NamedTuple):
    """The subjects of some flows. A filter that passes few has a small table, and the rest cannot crowd it."""

    subject: tuple[str, ...]
    flows: Filter = EVERY_FLOW


class Measure(NamedTuple):
    subject: tuple[str, ...]
    flows: Filter  # it has a value at each of these
    only: Filter  # and those that pass this too add to it
    of: str
    window: int


def _measure(panel: Panel, rule: Rule) -> Measure:
    return Measure(panel.subject if rule.by is None else rule.by, panel.flows, rule.only, rule.of, rule.over)


def _needs(panel: Panel) -> Iterator[tuple[Population, int]]:
    """Whom a panel must remember, and for how long."""
    yield Population(panel.subject), panel.longest_window
    for rule in panel.rules.values():
        subject, time = _measure(panel, rule).subject, history.MEMORY if rule.times_usual else rule.over
        yield Population(subject, panel.flows), time
        if rule.share:
            yield Population(subject), time
        if rule.entropy:
            yield Population((*subject, rule.of), panel.flows), time


class RuleEngine:
    """For panels that look among the same flows. `read` takes a batch of those; then every rule must be asked for."""

    def __init__(self, panels: Iterable[Panel], capacity: int = CAPACITY) -> None:
        self._panels, self._capacity = list(panels), capacity
        patience: dict[Population, int] = defaultdict(int)
        for panel in self._panels:
            for population, time in _needs(panel):
                patience[population] = max(patience[population], time)
        self._subjects = {population: Subjects(time, capacity) for population, time in patience.items()}
        self._tallies: dict[tuple[Any, Measure], Any] = {}
        self._taken: dict[Hashable, Any] = {}

    @property
    def evictions(self) -> int:
        return sum(getattr(table, "evictions", 0) for table in (*self._subjects.values(), *self._tallies.values()))

    def state(self) -> dict[str, Any]:
        subjects = {identify(*population): table for population, table in self._subjects.items()}
        return subjects | {identify(kind.__name__, measure): tally for (kind, measure), tally in self._tallies.items()}

    def restore(self, state: dict[str, Any]) -> None:
        nothing = Flows(np.empty(0, EVENT))
        nothing.attach(**dict.fromkeys(FROM_CONTEXT, np.empty(0, np.float32)))
        self.read(nothing)
        for panel in self._panels:  # tallies are made when they are first asked for
            for rule in panel.rules.values():
                self.value(panel, rule)
        revive(self.state(), state)

    def read(self, flows: Flows) -> None:
        self._flows, self._taken = flows, {}

    def passing(self, wanted: Filter) -> Selection:
        return self._once(wanted, lambda: self._flows.choose(wanted.passes(self._flows)))

    def places(self, subject: tuple[str, ...], wanted: Filter = EVERY_FLOW) -> Places:
        flows, population = self.passing(wanted).flows, Population(subject, wanted)
        return self._once(population, lambda: self._subjects[population].locate(flows.key(subject), flows["clock"]))

    def value(self, panel: Panel, rule: Rule) -> Array:
        """For each of the panel's flows, or NaN where the rule abstains."""
        measure, flows = _measure(panel, rule), self.passing(panel.flows).flows
        if rule.holds or rule.value:
            return rule.holds.passes(flows) if rule.holds else flows[rule.of]
        if rule.entropy or rule.spread:
            work_out = self._entropy if rule.entropy else self._spread
            return self._once((rule.kind, measure), lambda: work_out(measure))
        total = self._total(measure)
        if rule.share:
            whole = self.passing(panel.flows).pick(self._total(measure._replace(flows=EVERY_FLOW, only=EVERY_FLOW)))
            return np.minimum(total, whole) / np.where(whole >= MIN_FOR_SHARE, whole, UNKNOWN)
        if rule.per:
            return total / np.maximum(self._total(measure._replace(of=rule.per)), 1)
        return self._once((Usual, measure), lambda: self._times_usual(measure)) if rule.times_usual else total

    def _once(self, name: Hashable, work_out: Callable[[], Any]) -> Any:
        if name not in self._taken:
            self._taken[name] = work_out()
        return self._taken[name]

    def _tally(self, kind: Callable[[int], Tally], measure: Measure) -> Tally:
        if (kind, measure) not in self._tallies:
            self._tallies[kind, measure] = kind(self._capacity)
        return self._tallies[kind, measure]

    def _feed(self, measure: Measure, values: Array) -> Feed:
        flows = self.passing(measure.flows).flows
        steps = flows.remember(("steps", measure.window), lambda flows: steps_of(flows["clock"], measure.window))
        return Feed(self.places(measure.subject, measure.flows), steps, measure.only.passes(flows), values)

    def _total(self, measure: Measure) -> Array:
        kind: Any = Sum if measure.of in AMOUNTS else Distinct
        return self._once(
            (kind, measure), lambda: self._tally(kind, measure).update(self._feed(measure, self._values(measure)))
        )

    def _values(self, measure: Measure) -> Array:
        """What each event adds to a sum, or the value that it shows to a distinct count."""
        flows = self.passing(measure.flows).flows
        if measure.of == "time":
            gaps = flows["clock"] - self._tally(Previous, measure).update(self._feed(measure, flows["clock"]))
            return (np.minimum(gaps, LONGEST_GAP) / SECOND).astype(np.float32)
        if measure.of in VOLUMES:  # a slice longer than the window has only part of its volume in it
            return (flows[measure.of] * (measure.window / np.maximum(flows["span"], measure.window))).astype(np.float32)
        if measure.of in AMOUNTS:
            return flows["opens" if measure.of == "flows" else measure.of].astype(np.float32, copy=False)
        return flows[measure.of].astype(np.int64, copy=False)

    def _times_usual(self, measure: Measure) -> Array:
        total, flows = self._total(measure), self.passing(measure.flows).flows
        usual = self._tally(Usual, measure).update(self.places(measure.subject, measure.flows), flows["clock"], total)
        return total / np.where(flows["watched"] >= history.READY_AFTER, np.maximum(usual, 1), UNKNOWN)

    def _entropy(self, measure: Measure) -> Array:
        """In bits: the mean surprise of the window's flows, each judged as it came. It errs low, by up to 1.44."""
        count = self._total(measure._replace(of="flows"))
        same = self._total(measure._replace(subject=(*measure.subject, measure.of), of="flows"))
        opens = self.passing(measure.flows).flows["opens"]
        surprise = np.log2(np.maximum(count, 1) / np.maximum(same, 1)).clip(0) * opens
        summed = self._tally(Sum, measure).update(self._feed(measure, surprise))
        return summed / np.where(count >= MIN_FOR_SHARE, count, UNKNOWN)

    def _spread(self, measure: Measure) -> Array:
        """How many low bits the addresses differ in, of IPv4's 32 or IPv6's first 32.

        Some two that are next to each other in time differ as much as any two do.
        """
        hi, lo = (self.passing(measure.flows).flows[f"{measure.of}_{half}"] for half in ("hi", "lo"))
        prefixes = np.where(hi == 0, lo, hi >> 32) & 0xFFFFFFFF
        previous = self._tally(Previous, measure).update(self._feed(measure, prefixes))
        bits = np.frexp(prefixes ^ previous)[1].astype(np.float32)
        return self._tally(Highest, measure).update(self._feed(measure, bits))
