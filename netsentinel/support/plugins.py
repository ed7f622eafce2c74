"""Detectors and outputs from other packages. Nothing is looked for until a name that is not ours is asked for."""

import traceback
from importlib.metadata import entry_points
from typing import Any

DETECTORS, OUTPUTS = "netsentinel.detectors", "netsentinel.outputs"  # the groups of entry points
FAILURES = (Exception, SystemExit)


def installed(group: str) -> list[str]:
    return sorted(entry_points(group=group).names)


def load(group: str, name: str) -> Any:
    return entry_points(group=group)[name].load()


def origin(error: BaseException) -> str:
    """What was raised, and where. Its message is left out, since that may hold a secret."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
