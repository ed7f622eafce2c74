"""A detector from another package, kept from harming the pipeline."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows
from netsentinel.support import plugins
from netsentinel.support.errors import printable

log = logging.getLogger("netsentinel")


class Columns:
    """A plugin's view of the flows that have just opened. It cannot change what the other detectors see."""

    def __init__(self, flows: Flows) -> None:
        self._flows = flows

    def __len__(self) -> int:
        return len(self._flows)

    def __getitem__(self, field: str) -> Array:
        return self._flows[field].copy()


class PluginDetector:
    """Once it has raised, it is disabled, and its scores are NaN."""

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self._name = name
        self._theirs: Any = None
        with self._guard():
            self._theirs = plugins.load(plugins.DETECTORS, name)(**settings)

    @property
    def is_disabled(self) -> bool:
        return self._theirs is None

    def score(self, flows: Columns) -> Array:
        if not self.is_disabled and len(flows):
            with self._guard():
                scores = np.array(self._theirs.score(flows), float)
                if scores.shape != (len(flows),) or not (np.isfinite(scores) & (scores >= 0)).all():
                    raise ValueError("score must return a finite number, zero or more, for each flow")
                return scores.clip(max=np.finfo(np.float32).max)
        return np.full(len(flows), np.nan)

    def state(self) -> dict[str, Array]:
        if hasattr(self._theirs, "state"):
            with self._guard():
                arrays = {str(name): np.asarray(each) for name, each in self._theirs.state().items()}
                if any(each.dtype.hasobject for each in arrays.values()):
                    raise ValueError("state must return arrays of numbers")
                return arrays
        return {}

    def restore(self, state: Mapping[str, Array]) -> None:
        if state and hasattr(self._theirs, "restore"):
            with self._guard():
                self._theirs.restore(state)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except plugins.FAILURES as error:
            self._theirs, what = None, printable(f"{plugins.origin(error)}: {error}")
            log.warning("Warning: the plugin %s is disabled, as it raised %s", self._name, what)
