"""A learned detector at work in the pipeline."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from netsentinel.compiled import Array
from netsentinel.detectors.on_flows import LEARNED, make_learned
from netsentinel.documents.model import identify
from netsentinel.flows.fields import Flows
from netsentinel.scoring.calibration import Calibration


def _content(setting: object) -> str:
    """An encoder that was trained again is another, though its file has the same name."""
    return hashlib.sha256(setting.read_bytes()).hexdigest() if isinstance(setting, Path) else str(setting)


class Learner:
    """It sees each flow once, as it opens."""

    KEPT = ("_detector", "calibration")

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self._view = LEARNED[name].view
        self._detector = make_learned(name, settings)
        self.calibration = Calibration()
        self.scored = 0
        self.identity = identify(name, {setting: _content(value) for setting, value in settings.items()})

    @property
    def is_disabled(self) -> bool:
        """Only a plugin can be."""
        return getattr(self._detector, "is_disabled", False)

    def score(self, opening: Flows) -> tuple[Array, Array]:
        """Raw scores, and their tail probabilities."""
        scores = self._detector.score(self._view(opening))
        if self.is_disabled:
            return scores, scores.astype(np.float32)
        self.scored += int(np.isfinite(scores).sum())
        return scores, self.calibration.tails(scores, opening["weight"], opening["clock"])
