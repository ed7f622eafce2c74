"""Flows that the defender has vouched for. The panels that an entry covers do not see them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cached_property
from ipaddress import ip_network
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from netsentinel.compiled import Array
from netsentinel.documents.model import Model, listed
from netsentinel.flows.conditions import Ports, within
from netsentinel.flows.fields import Flows
from netsentinel.flows.networks import Network, Networks
from netsentinel.flows.records import DAY, END_OF_TIME
from netsentinel.names.stage import Names as SeenNames
from netsentinel.rules.model import Names


def _network(text: Any) -> Network:
    if not isinstance(text, str):  # YAML reads some IPv6 addresses as numbers
        raise ValueError("write an address or a network, such as 10.0.0.0/24, in quotes if it is IPv6")
    return ip_network(text.strip())


def _domain(text: Any) -> str:
    domain = str(text).strip().lower().removeprefix("*.").strip(".").encode("idna").decode()
    if not domain or not all(letter.isalnum() or letter in "-_." for letter in domain):
        raise ValueError("write a domain such as example.com, which covers the names below it too")
    return domain


NetworkList: TypeAlias = Annotated[tuple[Annotated[Network, PlainValidator(_network)], ...], BeforeValidator(listed)]


class Entry(Model):
    """Covers a flow that fits every field given."""

    reason: Annotated[str, Field(min_length=1)]
    src: NetworkList = ()
    dst: NetworkList = ()
    port: Ports = ()
    domain: Annotated[tuple[Annotated[str, BeforeValidator(_domain)], ...], BeforeValidator(listed)] = ()
    behaviour: Names = ()
    until: date | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.src or self.dst or self.port or self.domain or self.behaviour):
            raise ValueError("give any of src, dst, port, domain and behaviour")
        return self

    @cached_property
    def expiry(self) -> int:
        """The end of its last day, in UTC."""
        return ((self.until - date(1970, 1, 1)).days + 1) * DAY if self.until else END_OF_TIME

    @cached_property
    def networks(self) -> dict[str, Networks]:
        return {end: Networks(getattr(self, end)) for end in ("src", "dst") if getattr(self, end)}

    def covers(self, flows: Flows, names: SeenNames) -> Array:
        covered = flows["ts"] < self.expiry
        for end, networks in self.networks.items():
            covered &= networks.contain(flows, end)
        if self.port:
            covered &= within(flows, "dst_port", self.port)
        if self.domain and covered.any():
            covered &= names.under(np.where(flows["query"], flows["query"], flows["name"]), self.domain)
        return covered


class Allowlist:
    def __init__(self, entries: Sequence[Entry], names: SeenNames) -> None:
        self._settings, self._entries, self._names = entries, entries, names
        self.hidden: Counter[str] = Counter()  # flows, by reason

    def adopt(self, entries: Iterable[Mapping[str, Any]]) -> None:
        """Those that came with labels. They join the settings', and take the place of any adopted before."""
        self._entries = [*self._settings, *map(Entry.model_validate, entries)]

    def entries_for(self, behaviour: str) -> tuple[int, ...]:
        return tuple(n for n, entry in enumerate(self._entries) if not entry.behaviour or behaviour in entry.behaviour)

    def covered(self, flows: Flows) -> list[Array]:
        """The rows that each entry covers."""
        rows = [np.flatnonzero(entry.covers(flows, self._names)) for entry in self._entries]
        for entry, its_rows in zip(self._entries, rows, strict=True):
            self.hidden[entry.reason] += int(flows["opens"][its_rows].sum())
        return rows
