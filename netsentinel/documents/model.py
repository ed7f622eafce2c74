"""What the models of settings and rules share."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def identify(*parts: Any) -> str:
    """A name for saved state, which holds while these parts of the rules stay the same."""
    return json.dumps(parts, sort_keys=True, default=lambda model: model.model_dump(exclude_defaults=True))


def listed(value: Any) -> Any:
    """One item may be written without brackets."""
    return value if isinstance(value, list | tuple) else [value]


def refuse_any(*faults: tuple[object, str]) -> None:
    for found, message in faults:
        if found:
            raise ValueError(message)
