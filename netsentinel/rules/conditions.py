"""Which flows a panel looks at."""

import re
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import PROTOCOL_NAMES, Outcome

OutcomeName: TypeAlias = Literal["completed", "unanswered", "refused", "half-open", "reply", "broadcast"]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def listed(value: Any) -> Any:
    """One item may be written without brackets."""
    return value if isinstance(value, list | tuple) else [value]


def _range(value: Any) -> tuple[int, int]:
    bounds = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", str(value))
    if not bounds or int(bounds[1]) > int(bounds[2] or bounds[1]):
        raise ValueError("write a number, or a range such as 1-1023")
    return int(bounds[1]), int(bounds[2] or bounds[1])


Ranges: TypeAlias = Annotated[tuple[Annotated[tuple[int, int], BeforeValidator(_range)], ...], BeforeValidator(listed)]


class Condition(Model):
    """Holds when every field that it names has one of the values given."""

    proto: Annotated[tuple[Literal["tcp", "udp", "icmp"], ...], BeforeValidator(listed)] = ()
    outcome: Annotated[tuple[OutcomeName, ...], BeforeValidator(listed)] = ()
    src_port: Ranges = ()
    dst_port: Ranges = ()
    packets: Ranges = ()
    opens: bool | None = None

    def holds(self, flows: Flows) -> Array:
        held = np.ones(len(flows), bool) if self.opens is None else flows["opens"] == self.opens
        for field, ranges in self._ranges().items():
            if ranges:
                column = flows[field]
                held &= np.logical_or.reduce([(column >= low) & (column <= high) for low, high in ranges])
        return held

    def _ranges(self) -> dict[str, tuple[tuple[int, int], ...]]:
        protocols = [number for number, name in PROTOCOL_NAMES.items() if name in self.proto]
        outcomes = [Outcome[name.upper().replace("-", "_")].value for name in self.outcome]
        return {
            "proto": tuple(zip(protocols, protocols, strict=True)),
            "outcome": tuple(zip(outcomes, outcomes, strict=True)),
            "src_port": self.src_port,
            "dst_port": self.dst_port,
            "packets": self.packets,
        }


Conditions: TypeAlias = Annotated[tuple[Condition, ...], BeforeValidator(listed)]


class Filter(Model):
    """Passes a flow that meets any of `when` and none of `unless`."""

    when: Conditions = (Condition(),)
    unless: Conditions = ()

    def passes(self, flows: Flows) -> Array:
        return flows.remember(self, self._apply)

    def _apply(self, flows: Flows) -> Array:
        passed = np.zeros(len(flows), bool)
        for condition in self.when:
            passed |= condition.holds(flows)
        for condition in self.unless:
            passed &= ~condition.holds(flows)
        return passed
