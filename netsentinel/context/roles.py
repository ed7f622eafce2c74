"""Hosts whose job makes them look like attackers, and guessing which those are."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.conditions import Condition
from netsentinel.flows.fields import Flows
from netsentinel.flows.networks import Network, Networks
from netsentinel.flows.text import addresses
from netsentinel.support.times import HOUR
from netsentinel.tallies.subjects import Subjects
from netsentinel.tallies.windows import Distinct, Feed, steps_of

Role: TypeAlias = Literal["resolver", "proxy", "scanner", "backup"]

CAPACITY, MAX_SUGGESTED = 1 << 14, 10


class Sign(NamedTuple):
    """The host at one `end` of these flows meets this many others in an hour."""

    role: Role
    flows: dict[str, object]
    end: str
    others: int
    reason: str


ANSWERED = {"outcome": "completed", "opens": True}
SIGNS = (
    Sign("resolver", ANSWERED | {"direction": "internal", "dst_port": 53}, "dst", 5, "answers DNS for many hosts"),
    # A busy desktop reaches a few hundred servers in an hour.
    Sign("proxy", ANSWERED | {"direction": "outbound", "dst_port": [80, 443]}, "src", 2000, "browses for many people"),
)


class Suggestion(NamedTuple):
    host: str
    role: Role
    reason: str


class Roles:
    def __init__(self, given: Mapping[Role, Sequence[Network]]) -> None:
        self._networks = {role: Networks(networks) for role, networks in given.items()}
        self._watches = [
            (sign, Condition.model_validate(sign.flows), Subjects(HOUR, CAPACITY), Distinct(CAPACITY)) for sign in SIGNS
        ]
        self.suggestions: dict[Suggestion, None] = {}

    def leeway(self, flows: Flows, end: str, factors: Mapping[Role, float]) -> Array | None:
        """By what factor each event's limits rise, or None if none does."""
        held = [
            np.where(self._networks[role].contain(flows, end), np.float32(factor), np.float32(1))
            for role, factor in factors.items()
            if role in self._networks
        ]
        return np.max(held, axis=0) if held else None

    def observe(self, flows: Flows) -> None:
        for sign, condition, hosts, others in self._watches:
            if not len(some := flows.where(condition.holds(flows))):
                continue
            other = some["src" if sign.end == "dst" else "dst"]
            places = hosts.locate(some[sign.end], some["clock"])
            met = others.update(Feed(places, steps_of(some["clock"], HOUR), np.ones(len(some), bool), other))
            self._suggest(sign, some.where(met >= sign.others))

    def _suggest(self, sign: Sign, flows: Flows) -> None:
        if sign.role in self._networks:
            flows = flows.where(~self._networks[sign.role].contain(flows, sign.end))
        firsts = flows.take(np.sort(np.unique(flows[sign.end], return_index=True)[1])[:MAX_SUGGESTED])
        for host in addresses(firsts.events["ends"], sign.end).astype(str).tolist():
            if sum(each.role == sign.role for each in self.suggestions) < MAX_SUGGESTED:
                self.suggestions[Suggestion(host, sign.role, sign.reason)] = None
