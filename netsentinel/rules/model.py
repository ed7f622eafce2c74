"""What a rule file may say: a behaviour and its panels. docs/rules.md explains it to users."""

from functools import cached_property
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from netsentinel.context.roles import Role
from netsentinel.detectors.on_flows import LEARNED
from netsentinel.documents.model import Model, listed, refuse_any
from netsentinel.flows.conditions import EVERY_FLOW, Filter
from netsentinel.rules.rule import Rule, Subject, Window, with_blanks
from netsentinel.support.times import HOUR

Name: TypeAlias = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", max_length=40)]
Names: TypeAlias = Annotated[tuple[Name, ...], BeforeValidator(listed)]

BLANKS = ("sources", "targets", "ports", "flows", "packets", "bytes", "answered", "interval", "age")
QUIET = HOUR  # attacks come in waves, and a pause between two is no new attack


def _detector(name: str) -> str:
    if name not in LEARNED:
        raise ValueError(f"the learned detectors are {', '.join(LEARNED)}")
    return name


DetectorName: TypeAlias = Annotated[str, AfterValidator(_detector)]
DetectorNames: TypeAlias = Annotated[tuple[DetectorName, ...], BeforeValidator(listed)]


class Signs(Model):
    """Rules of which no particular one is required, but some number are."""

    of: Names = ()
    lead: Annotated[int, Field(ge=0)] = 0
    alert: Annotated[int, Field(ge=0)] = 0


class Panel(Model):
    """The rules and learned detectors that vote on one form of a behaviour."""

    says: Annotated[str, AfterValidator(with_blanks(*BLANKS))]
    subject: Subject
    among: Filter = EVERY_FLOW
    flows: Filter = EVERY_FLOW
    yields_to: Names = ()
    rules: Annotated[dict[Name, Rule], Field(max_length=16)] = Field(default_factory=dict)
    learned: DetectorNames = ()
    signs: Signs = Signs()
    alerts: Filter | None = EVERY_FLOW
    lead_level: Annotated[float, Field(gt=0, le=1)] | None = None
    roles: dict[Role, Annotated[float, Field(ge=1)]] = Field(default_factory=dict)
    quiet: Window = QUIET  # the silence that ends an incident

    @model_validator(mode="after")
    def _check(self) -> Self:
        required = any(rule.required and not (rule.share or rule.if_known) for rule in self.rules.values())
        refuse_any(
            (not self.subject, "the subject is empty"),
            (not self.rules and not self.learned, "give rules or learned detectors"),
            (self.alerts and not required, "a rule other than a share must be required, or alerts must be null"),
            (set(self.rules) & set(LEARNED), "a rule may not have the name of a learned detector"),
            (set(self.signs.of) - set(self.rules), f"signs must be among the rules: {', '.join(self.rules)}"),
            (max(self.signs.lead, self.signs.alert) > len(self.signs.of), "more signs are needed than are listed"),
        )
        return self

    @property
    def party(self) -> str:
        """Whose attack it is: the source's if there is one in the subject, and else the victim's."""
        return "src" if "src" in self.subject else "dst"

    @property
    def target(self) -> str | None:
        """The field of the subject that says who is attacked, if any does."""
        return next((field for field in ("dst", "dst_net") if field in self.subject), None)

    @cached_property
    def whole_attack(self) -> tuple[Filter, ...]:
        """What a scanner found open is part of its scan, but a victim's real clients are no part of a flood."""
        if self.party == "dst":
            return self.among, self.flows
        any_outcome = (each.with_any_outcome() for each in self.flows.when)
        return self.among, Filter(when=tuple(any_outcome))

    @property
    def longest_window(self) -> int:
        return max((rule.over for rule in self.rules.values()), default=0) or self.quiet


class Behaviour(Model):
    behaviour: Name
    number: Annotated[int, Field(ge=1, le=999)]  # makes the signature id, so it never changes
    attack: Annotated[str, Field(pattern=r"^TA?\d{4}(\.\d{3})?$")] | None
    category: str
    severity: Annotated[int, Field(ge=1, le=4)]
    resembles: str
    one_incident_per: Literal["attack", "remote", "busier", "day"] = "attack"
    last_resort: bool = False
    leads_a_day: Annotated[int, Field(ge=0)] = 20
    panels: Annotated[dict[Name, Panel], Field(min_length=1)]
