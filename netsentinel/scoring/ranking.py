"""What labels teach about the order of doubtful events.

A consensus weighs the votes within one panel. Labels also show which panels tend to be right on this network, and
whether failing, and each learned detector's rank, point to attacks here. A logistic regression finds all that. It
orders events below the alert level and changes no grade, so no label can blind a panel through it.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.conditions import Condition, Filter
from netsentinel.flows.fields import Flows
from netsentinel.scoring.labels import Label

FAILED = "flow failed"  # among a finding's values; no rule can have this name
FAILING = Filter(when=(Condition(outcome=("unanswered", "refused", "half-open", "reply")),))
CAUTION = 2.0  # the ridge: one label moves a weight by at most a quarter
NEWTON_STEPS = 12


def _strangeness(tails: Array) -> Array:
    """From -1 to 1, and 0 for a detector that abstained."""
    return np.nan_to_num(1 - 2 * tails)


class Ranking:
    def __init__(self, panels: Sequence[str], detectors: Sequence[str], labels: Sequence[Label] = ()) -> None:
        rows, malicious, weights = [], [], []
        for label in labels:
            for finding in label.findings:
                tails = np.array([finding.values.get(name, np.nan) for name in detectors])
                failed = 2 * finding.values.get(FAILED, 0.5) - 1
                rows.append([*(panel == finding.panel for panel in panels), *_strangeness(tails), failed, 1])
                malicious.append(label.malicious)
                weights.append(1 / len(label.findings))
        self._taught = bool(rows)
        fitted = _fit(np.array(rows, float).reshape(-1, len(panels) + len(detectors) + 2), malicious, weights)
        self._by_panel = dict(zip(panels, fitted, strict=False))
        self._by_detector = dict(zip(detectors, fitted[len(panels) :], strict=False))
        self._by_failure = fitted[-2]

    def odds(self, flows: Flows, tails: Mapping[str, Array]) -> Array | float:
        """The factor on each event's odds, before its panel's."""
        if not self._taught:
            return 1.0
        ranks = sum(weight * _strangeness(tails[name]) for name, weight in self._by_detector.items())
        return np.exp(ranks + np.where(FAILING.passes(flows), self._by_failure, -self._by_failure))

    def panel_odds(self, panel: str) -> float:
        return float(np.exp(self._by_panel[panel]))


def _fit(features: Array, malicious: Sequence[bool], weights: Sequence[float]) -> Array:
    """The last feature is a constant, which takes up how many labels of each kind there happen to be."""
    fitted, ridge = np.zeros(features.shape[1]), CAUTION * np.eye(features.shape[1])
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-features @ fitted))
        slope = features.T @ (weights * (chances - np.array(malicious))) + ridge @ fitted
        fitted -= np.linalg.solve(features.T * (weights * chances * (1 - chances)) @ features + ridge, slope)
    return fitted
