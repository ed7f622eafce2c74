"""Which flows a panel or a rule looks at."""

import re
from functools import cached_property, partial, reduce
from operator import or_
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import AfterValidator, BeforeValidator

from netsentinel.compiled import Array
from netsentinel.documents.model import Model, identify, listed
from netsentinel.flows.fields import Flows, has
from netsentinel.flows.records import PROTOCOL_NAMES, Direction, Outcome, Trait

OutcomeName: TypeAlias = Literal["completed", "unanswered", "refused", "half-open", "reply", "broadcast", "unknown"]
DirectionName: TypeAlias = Literal["outbound", "inbound", "internal", "external"]
Range: TypeAlias = tuple[int, int]

ENDLESS, LAST_PORT = 10**18, 65_535
FEW_RANGES = 4  # beyond these a look-up is faster than comparing


def _range(value: Any) -> Range:
    bounds = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18})|(\+))?", str(value))
    if not bounds or int(bounds[1]) > int(bounds[2] or bounds[1]):
        raise ValueError("write a number, or a range such as 1-1023 or 1024+")
    return int(bounds[1]), ENDLESS if bounds[3] else int(bounds[2] or bounds[1])


Ranges: TypeAlias = Annotated[tuple[Annotated[Range, BeforeValidator(_range)], ...], BeforeValidator(listed)]


def _port_range(ports: Range) -> Range:
    if ports[0] > LAST_PORT or LAST_PORT < ports[1] < ENDLESS:
        raise ValueError(f"the last port is {LAST_PORT}")
    return ports


Ports: TypeAlias = Annotated[
    tuple[Annotated[Range, BeforeValidator(_range), AfterValidator(_port_range)], ...], BeforeValidator(listed)
]


def within(flows: Flows, field: str, ranges: tuple[Range, ...]) -> Array:
    return flows.remember((field, ranges), partial(_within, field=field, ranges=ranges))


def _within(flows: Flows, field: str, ranges: tuple[Range, ...]) -> Array:
    column = flows[field]
    if len(ranges) > FEW_RANGES and column.dtype == np.uint16:
        table = np.zeros(1 << 16, bool)
        for low, high in ranges:
            table[low : high + 1] = True
        return table.take(column)
    return reduce(or_, (column == low if low == high else (column >= low) & (column <= high) for low, high in ranges))


class Condition(Model):
    """Holds when every field that it names has one of the values given. They are tried in this order."""

    direction: Annotated[tuple[DirectionName, ...], BeforeValidator(listed)] = ()
    outcome: Annotated[tuple[OutcomeName, ...], BeforeValidator(listed)] = ()
    proto: Annotated[tuple[Literal["tcp", "udp", "icmp"], ...], BeforeValidator(listed)] = ()
    src_port: Ports = ()
    dst_port: Ports = ()
    opens: bool | None = None
    closes: bool | None = None
    midstream: bool | None = None
    alike: bool | None = None
    on_beat: bool | None = None
    exposed: bool | None = None
    packets: Ranges = ()
    reply_packets: Ranges = ()
    bytes: Ranges = ()
    reply_bytes: Ranges = ()
    packet_size: Ranges = ()
    age: Ranges = ()

    def holds(self, flows: Flows) -> Array:
        held = np.ones(len(flows), bool)
        for field, wanted in self._tests:
            if isinstance(wanted, tuple):
                held &= within(flows, field, wanted)
            else:
                held &= (flows[field] if field in ("opens", "closes") else has(flows, Trait[field.upper()])) == wanted
            if not held.any():
                break
        return held

    def with_any_outcome(self) -> "Condition":
        return Condition.model_construct(
            **{name: value for name, value in self if name in self.model_fields_set - {"outcome"}}
        )

    @cached_property
    def _tests(self) -> list[tuple[str, bool | tuple[Range, ...]]]:
        codes = {
            "direction": [Direction[name.upper()].value for name in self.direction],
            "outcome": [Outcome[name.upper().replace("-", "_")].value for name in self.outcome],
            "proto": [number for number, name in PROTOCOL_NAMES.items() if name in self.proto],
        }
        tests = {field: getattr(self, field) for field in Condition.model_fields}
        tests |= {field: tuple(zip(some, some, strict=True)) for field, some in codes.items()}
        return [(field, wanted) for field, wanted in tests.items() if wanted not in (None, ())]


Conditions: TypeAlias = Annotated[tuple[Condition, ...], BeforeValidator(listed)]


class Filter(Model):
    """Passes a flow that meets any of `when` and none of `unless`."""

    when: Conditions = (Condition(),)
    unless: Conditions = ()

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Filter) and self._text == other._text

    @cached_property
    def _text(self) -> str:
        """Filters are keys of what is worked out once, and pydantic compares them slowly."""
        return identify(self)

    def passes(self, flows: Flows) -> Array:
        return flows.remember(self._text, self._apply)

    def _apply(self, flows: Flows) -> Array:
        passed = np.zeros(len(flows), bool)
        for condition in self.when:
            passed |= condition.holds(flows)
        for condition in self.unless if passed.any() else ():
            passed &= ~condition.holds(flows)
        return passed


EVERY_FLOW = Filter()


def pass_all(filters: tuple[Filter, ...], flows: Flows) -> Array:
    passed = filters[0].passes(flows)
    return passed & pass_all(filters[1:], flows) if filters[1:] else passed
