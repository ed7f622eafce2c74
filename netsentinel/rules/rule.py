"""One rule: a measure, and a ladder of limits. docs/rules.md explains it to users."""

import re
import string
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from netsentinel.documents.model import Model, listed, refuse_any
from netsentinel.flows.conditions import EVERY_FLOW, Filter
from netsentinel.support.times import DAY, SECOND, TIMES, period

KeyField: TypeAlias = Literal["src", "dst", "src_net", "dst_net", "proto", "src_port", "dst_port", "busier", "day"]
Subject: TypeAlias = Annotated[tuple[KeyField, ...], BeforeValidator(listed)]
Amount: TypeAlias = Literal["flows", "packets", "bytes", "reply_bytes", "payload", "queries", "data_queries", "time"]
Fact: TypeAlias = Literal["age", "began_after", "known_for", "users", "nameless", "suricata"]

UNITS = {unit: time / SECOND for unit, time in TIMES.items()} | {"kB": 1e3, "MB": 1e6, "GB": 1e9, "": 1}
KINDS = ("count", "distinct", "share", "entropy", "spread", "value", "holds")


def _window(text: Any) -> int:
    if not (window := period(text, 7 * DAY)):
        raise ValueError("write a time of up to 7d, such as 10s, 5m or 1h")
    return window


def _limit(text: Any) -> float:
    parts = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(\w*)", str(text))
    if not parts or parts[2] not in UNITS or not float(parts[1]):
        raise ValueError("write a number above 0, a time such as 2h, or a size such as 50MB")
    return float(parts[1]) * UNITS[parts[2]]


def with_blanks(*blanks: str) -> Callable[[str], str]:
    def check(template: str) -> str:
        for _, blank, spec, conversion in string.Formatter().parse(template):
            if blank is not None and (blank not in blanks or spec or conversion):
                raise ValueError("the blanks are " + ", ".join(f"{{{known}}}" for known in blanks))
        return template

    return check


Window: TypeAlias = Annotated[int, BeforeValidator(_window)]
Limit: TypeAlias = Annotated[float, BeforeValidator(_limit)]
Limits: TypeAlias = Annotated[tuple[Limit, ...], BeforeValidator(listed), Field(max_length=8)]


class Rule(Model):
    """Each limit reached is a vote."""

    count: Amount | None = None
    distinct: KeyField | None = None
    share: Amount | KeyField | None = None
    entropy: KeyField | None = None
    spread: Literal["src", "dst"] | None = None
    value: Fact | None = None
    holds: Filter | None = None

    over: Window = 0
    by: Subject | None = None
    only: Filter = EVERY_FLOW
    per: Amount | None = None
    times_usual: bool = False

    at_least: Limits = ()
    at_most: Limits = ()
    required: Limit | None = None
    determined: Limit | None = None
    if_known: bool = False
    says: Annotated[str, AfterValidator(with_blanks("value", "window"))] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_any((sum(getattr(self, kind) is not None for kind in KINDS) != 1, f"give one of {', '.join(KINDS)}"))
        refuse_any(
            (bool(self.over) == (self.kind in ("value", "holds")), "over goes with every kind but value and holds"),
            (self.per and not self.count, "per goes with count"),
            (self.times_usual and (self.per or not (self.count or self.distinct)), "times_usual needs a plain count"),
            (self.holds and not self.says, "holds needs says"),
            ([self.at_least, self.at_most, self.holds or ()].count(()) != 2, "give one of at_least, at_most and holds"),
            (list(self.at_least) != sorted(set(self.at_least)), "the limits in at_least must rise"),
            (list(self.at_most) != sorted(set(self.at_most), reverse=True), "the limits in at_most must fall"),
            (self.share and max(self.limits, default=0) > 1, "a share is at most 1"),
            (self.required not in (None, *self.limits), "required must be one of the limits"),
            (self.determined not in (None, *self.limits), "determined must be one of the limits"),
        )
        return self

    @cached_property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def of(self) -> str:
        return "" if self.holds else getattr(self, self.kind)

    @property
    def limits(self) -> tuple[float, ...]:
        return (1.0,) if self.holds else self.at_least or self.at_most

    @property
    def sign(self) -> int:
        """1 if higher is stranger, and -1 if lower is."""
        return -1 if self.at_most else 1

    @property
    def is_volume(self) -> bool:
        """Whether it grows with how much the subject does, which is what roles make allowance for."""
        return bool(self.count or self.distinct) and not (self.per or self.times_usual or self.count == "time")

    def level_of(self, limit: float) -> int:
        return self.limits.index(limit) + 1
