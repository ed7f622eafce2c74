"""Everything between a batch of flow events and their scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.calibration import Calibration
from netsentinel.consensus.panel import Jury, Verdict, learned_levels
from netsentinel.consensus.weights import Weigher
from netsentinel.detectors.on_flows import LEARNED
from netsentinel.flows.fields import Flows
from netsentinel.rules.engine import RuleEngine
from netsentinel.rules.model import Behaviour

TIE_BREAK = 0.001  # the part of a score that the learned detectors' ranks make up


class Scored(NamedTuple):
    flows: Flows
    learned: dict[str, Array]  # each learned detector's raw scores; NaN except where a flow opens
    tails: dict[str, Array]  # and their tail probabilities
    verdicts: dict[str, Verdict]  # by panel

    def scores(self) -> Array:
        """Each event's highest panel score, from 0 to 1, with the learned ranks breaking ties."""
        highest = np.zeros(len(self.flows))
        for verdict in self.verdicts.values():
            highest[verdict.rows] = np.maximum(highest[verdict.rows], verdict.scores)
        ranks = sum(np.nan_to_num(1 - tails.astype(float)) / len(self.tails) for tails in self.tails.values())
        return (1 - TIE_BREAK) * highest + TIE_BREAK * ranks


class Learner:
    """A learned detector at work. It sees each flow once, as it opens."""

    def __init__(self, name: str) -> None:
        make, self._view = LEARNED[name]
        self._detector = make()
        self.calibration = Calibration()
        self.scored = 0

    def score(self, opening: Flows, weights: Array) -> tuple[Array, Array]:
        scores = self._detector.score(self._view(opening))
        self.scored += int(np.isfinite(scores).sum())
        return scores, self.calibration.tails(scores, weights, opening["clock"])


class Scorer:
    def __init__(self, behaviours: Sequence[Behaviour]) -> None:
        self.juries = [Jury(name, behaviour) for behaviour in behaviours for name in behaviour.panels]
        self.learners = {name: Learner(name) for name in LEARNED if any(name in j.panel.learned for j in self.juries)}
        self.engine = RuleEngine(jury.panel for jury in self.juries)
        self._weigher = Weigher()

    def score(self, events: Array) -> Scored:
        flows = Flows(events)
        weights, opens = self._weigher.weigh(flows), flows["opens"]
        opening = flows.where(opens)
        learned, tails = {}, {}
        for name, learner in self.learners.items():
            learned[name], tails[name] = (_spread(each, opens) for each in learner.score(opening, weights[opens]))
        levels = {name: learned_levels(each) for name, each in tails.items()}
        readings = self.engine.read(flows)
        verdicts = {jury.name: jury.judge(flows, readings, levels, weights) for jury in self.juries}
        return Scored(flows, learned, tails, verdicts)


def _spread(values: Array, chosen: Array) -> Array:
    if len(values) == len(chosen):
        return values
    spread = np.full(len(chosen), np.nan, values.dtype)
    spread[chosen] = values
    return spread
