"""Everything between a batch of flow events and their scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.calibration import Calibration
from netsentinel.consensus.panel import Jury, Verdict, learned_levels
from netsentinel.detectors.activity import Activity
from netsentinel.detectors.on_flows import LEARNED, make_learned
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

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self._view = LEARNED[name].view
        self._detector = make_learned(name, settings)
        self.calibration = Calibration()
        self.scored = 0

    def score(self, opening: Flows) -> tuple[Array, Array]:
        scores = self._detector.score(self._view(opening))
        self.scored += int(np.isfinite(scores).sum())
        return scores, self.calibration.tails(scores, opening["weight"], opening["clock"])


class Scorer:
    def __init__(
        self, behaviours: Sequence[Behaviour], detector_settings: Mapping[str, Mapping[str, Any]] = {}
    ) -> None:
        self.juries = [Jury(name, behaviour) for behaviour in behaviours for name in behaviour.panels]
        seated = {name for jury in self.juries for name in jury.panel.learned}
        self.learners = {name: Learner(name, detector_settings.get(name, {})) for name in LEARNED if name in seated}
        self.engine = RuleEngine(jury.panel for jury in self.juries)
        self._activity = Activity()

    def score(self, events: Array) -> Scored:
        flows = self._activity.observe(events)
        opens = flows["opens"]
        opening = flows.where(opens)
        learned, tails = {}, {}
        for name, learner in self.learners.items():
            learned[name], tails[name] = (_spread(each, opens) for each in learner.score(opening))
        levels = {name: learned_levels(each) for name, each in tails.items()}
        readings = self.engine.read(flows)
        verdicts = {jury.name: jury.judge(flows, readings, levels) for jury in self.juries}
        return Scored(flows, learned, tails, verdicts)


def _spread(values: Array, chosen: Array) -> Array:
    if len(values) == len(chosen):
        return values
    spread = np.full(len(chosen), np.nan, values.dtype)
    spread[chosen] = values
    return spread
