"""Everything between a batch of flow events and their scores."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.state import revive
from netsentinel.context.stage import Context
from netsentinel.detectors.on_flows import LEARNED
from netsentinel.flows.fields import Flows
from netsentinel.rules.allowlist import ANY, Allowlist
from netsentinel.rules.engine import RuleEngine
from netsentinel.rules.model import Behaviour
from netsentinel.rules.order import seating
from netsentinel.scoring.grading import learned_levels
from netsentinel.scoring.labels import Label
from netsentinel.scoring.learner import Learner
from netsentinel.scoring.panel import Jury, Verdict, View
from netsentinel.scoring.ranking import FAILED, FAILING, Ranking
from netsentinel.settings.model import Settings

TIE_BREAK = 0.001  # the part of a score that the learned detectors' ranks make up


class Observed(NamedTuple):
    """A batch on its way to the panels. The first three fields are those of `Scored`."""

    flows: Flows
    learned: dict[str, Array]
    tails: dict[str, Array]
    allowed: dict[str, Array]  # by behaviour, the rows that the allowlist hides


class Scored(NamedTuple):
    flows: Flows
    learned: dict[str, Array]  # each learned detector's raw scores; NaN except where a flow opens
    tails: dict[str, Array]  # and their tail probabilities
    verdicts: dict[str, Verdict]  # by panel, for those that had any event to look among

    def scores(self) -> Array:
        """Each event's highest panel score, from 0 to 1, with the learned ranks breaking ties."""
        highest = np.zeros(len(self.flows))
        for verdict in self.verdicts.values():
            highest[verdict.rows] = np.maximum(highest[verdict.rows], verdict.scores)
        ranks = sum(np.nan_to_num(1 - tails.astype(float)) / len(self.tails) for tails in self.tails.values())
        return highest + TIE_BREAK * (1 - highest) * ranks

    def values(self, jury: Jury, index: int) -> dict[str, float]:
        """Each rule's value and each learned detector's tail, at one index of a panel's verdict."""
        verdict = self.verdicts[jury.name]
        values = dict(zip(jury.panel.rules, verdict.values[:, index].tolist(), strict=True))
        values |= {name: float(tails[verdict.rows[index]]) for name, tails in self.tails.items()}
        values[FAILED] = float(FAILING.passes(self.flows)[verdict.rows[index]])
        return {member: value for member, value in values.items() if not math.isnan(value)}


class Scorer:
    def __init__(self, behaviours: Sequence[Behaviour], settings: Settings) -> None:
        self.context = Context(settings.home, settings.roles)
        self.allowlist = Allowlist(settings.allow, self.context.names)
        self.juries = [Jury(seat, settings.sensitivity) for seat in seating(behaviours)]
        self._engines = {
            scope: RuleEngine(jury.panel for jury in self.juries if jury.scope == scope)
            for scope in dict.fromkeys(jury.scope for jury in self.juries)
        }
        seated = {name for jury in self.juries for name in jury.panel.learned}
        self.learners = {name: Learner(name, settings.detectors.get(name, {})) for name in LEARNED if name in seated}
        self.vouched = 0  # flows that would have been flagged but for a label
        self._ranking = Ranking([jury.name for jury in self.juries], list(self.learners))

    @property
    def evictions(self) -> int:
        return self.context.evictions + sum(engine.evictions for engine in self._engines.values())

    def state(self) -> dict[str, Any]:
        return {
            "context": self.context,
            "engines": self._engines,
            "learners": {learner.identity: learner for learner in self.learners.values()},
            "consensus": {jury.identity: jury.consensus for jury in self.juries},
        }

    def restore(self, state: dict[str, Any]) -> None:
        revive(self.state(), state)

    def teach(self, labels: Sequence[Label]) -> None:
        for jury in self.juries:
            jury.teach(labels)
        self.allowlist.adopt(label.allow for label in labels if label.allow)
        self._ranking = Ranking([jury.name for jury in self.juries], list(self.learners), labels)

    def observe(self, events: Array, names: Array) -> Observed | None:
        """The first half of scoring, which may run ahead of the second. None if there are no events."""
        flows = self.context.observe(events, names)
        if not len(flows):
            return None
        opening = flows.choose(flows["opens"])
        learned, tails = {}, {}
        for name, learner in self.learners.items():
            learned[name], tails[name] = map(opening.spread, learner.score(opening.flows))
        return Observed(flows, learned, tails, self.allowlist.covered(flows))

    def judge(self, observed: Observed) -> Scored:
        flows, learned, tails, allowed = observed
        levels = {name: learned_levels(each[None])[0] for name, each in tails.items()}
        odds = self._ranking.odds(flows, tails)
        views: dict[str, View] = {}
        verdicts: dict[str, Verdict] = {}
        for jury in self.juries:
            if jury.scope not in views:
                explained = [verdicts[name].explained for name in jury.superiors & verdicts.keys()]
                hidden = [allowed.get(jury.behaviour.behaviour, allowed[ANY])]
                views[jury.scope] = self._view(jury, flows, explained + hidden)
            if len(views[jury.scope].rows):
                its_odds = odds * self._ranking.panel_odds(jury.name)
                verdicts[jury.name] = jury.judge(views[jury.scope], levels, its_odds, self.context.roles)
        vouched = {row for each in verdicts.values() for row in each.vouched.tolist()}
        self.vouched += int(flows["opens"][list(vouched)].sum())
        return Scored(flows, learned, tails, verdicts)

    def _view(self, jury: Jury, flows: Flows, left_alone: list[Array]) -> View:
        seen = jury.panel.among.passes(flows).copy()
        for rows in left_alone:
            seen[slice(None) if len(rows) == len(seen) else rows] = False
        chosen, engine = flows.choose(seen), self._engines[jury.scope]
        engine.read(chosen.flows)
        return View(chosen.rows, chosen.flows, engine)
