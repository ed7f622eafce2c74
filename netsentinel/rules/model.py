"""What a rule file may say. docs/rules.md explains it to users."""

import re
import string
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from netsentinel.detectors.on_flows import LEARNED
from netsentinel.flows.records import DAY, HOUR, MINUTE, SECOND
from netsentinel.rules.conditions import Filter, Model, listed

KeyField: TypeAlias = Literal["src", "dst", "dst_net", "proto", "src_port", "dst_port"]
Amount: TypeAlias = Literal["flows", "packets", "bytes"]
Name: TypeAlias = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", max_length=40)]

UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
FACTS = ("sources", "targets", "ports", "flows", "packets", "answered")


def _window(text: Any) -> int:
    parts = re.fullmatch(r"([1-9]\d*)([smhd])", str(text))
    if not parts or int(parts[1]) * UNITS[parts[2]] > 7 * DAY:
        raise ValueError("write a time of up to 7d, such as 10s, 5m or 1h")
    return int(parts[1]) * UNITS[parts[2]]


def _sentence(template: str) -> str:
    for _, fact, spec, conversion in string.Formatter().parse(template):
        if fact is not None and (fact not in FACTS or spec or conversion):
            raise ValueError("the blanks are " + ", ".join(f"{{{known}}}" for known in FACTS))
    return template


def _detector(name: str) -> str:
    if name not in LEARNED:
        raise ValueError(f"the learned detectors are {', '.join(LEARNED)}")
    return name


DetectorName: TypeAlias = Annotated[str, AfterValidator(_detector)]
DetectorNames: TypeAlias = Annotated[tuple[DetectorName, ...], BeforeValidator(listed)]


class Rule(Model):
    """One measure of a subject's recent flows, with a ladder of limits. Each limit reached is a vote."""

    count: Amount | None = None
    distinct: KeyField | None = None
    share: Amount | KeyField | None = None
    over: Annotated[int, BeforeValidator(_window)]
    at_least: Annotated[tuple[PositiveFloat, ...], BeforeValidator(listed), Field(min_length=1, max_length=8)]
    required: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.count, self.distinct, self.share].count(None) != 2:
            raise ValueError("give one of count, distinct and share")
        if list(self.at_least) != sorted(set(self.at_least)):
            raise ValueError("the limits in at_least must rise")
        if self.share and self.at_least[-1] > 1:
            raise ValueError("a share is at most 1")
        if self.required is not None and self.required not in self.at_least:
            raise ValueError("required must be one of the limits in at_least")
        return self

    @property
    def of(self) -> str:
        return self.count or self.distinct or self.share or ""


class Panel(Model):
    """The rules and learned detectors that vote on one form of a behaviour."""

    says: Annotated[str, AfterValidator(_sentence)]
    subject: Annotated[tuple[KeyField, ...], BeforeValidator(listed)]
    flows: Filter = Filter()
    rules: Annotated[dict[Name, Rule], Field(max_length=16)]
    learned: DetectorNames = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not {"src", "dst"} & set(self.subject):
            raise ValueError("the subject must include src or dst")
        if not any(rule.required and not rule.share for rule in self.rules.values()):
            raise ValueError("a count or distinct rule must be required, so that no alert rests on ranks alone")
        return self

    @property
    def party(self) -> str:
        """Whose incident it is: the source's if there is one in the subject, and else the victim's."""
        return "src" if "src" in self.subject else "dst"

    @property
    def target(self) -> str | None:
        """The field of the subject that says who is attacked, if any does."""
        return next((field for field in ("dst", "dst_net") if field in self.subject), None)

    @cached_property
    def whole_attack(self) -> Filter:
        """What a scanner found open is part of its scan, but a victim's real clients are no part of a flood."""
        if self.party == "dst":
            return self.flows
        return Filter(when=tuple(condition.model_copy(update={"outcome": ()}) for condition in self.flows.when))

    @property
    def longest_window(self) -> int:
        return max(rule.over for rule in self.rules.values())


class Behaviour(Model):
    behaviour: Name
    number: Annotated[int, Field(ge=1, le=999)]  # makes the signature id, so it never changes
    attack: Annotated[str, Field(pattern=r"^T\d{4}(\.\d{3})?$")]
    category: str
    severity: Annotated[int, Field(ge=1, le=4)]
    resembles: str
    panels: Annotated[dict[Name, Panel], Field(min_length=1)]
