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
from netsentinel.flows.conditions import Ports
from netsentinel.flows.fields import Flows
from netsentinel.flows.networks import Network
from netsentinel.names.stage import Names as SeenNames
from netsentinel.rules.coverage import address_axis, domain_axis, matches, port_axis
from netsentinel.rules.model import Names
from netsentinel.support.times import DAY, END_OF_TIME

ANY = ""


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


class Allowlist:
    def __init__(self, entries: Sequence[Entry], names: SeenNames) -> None:
        self._settings, self._names = entries, names
        self.hidden: Counter[str] = Counter()  # flows, by reason
        self._index(entries)

    def adopt(self, entries: Iterable[Mapping[str, Any]]) -> None:
        """Those that came with labels. They join the settings', and take the place of any adopted before."""
        self._index([*self._settings, *map(Entry.model_validate, entries)])

    def covered(self, flows: Flows) -> dict[str, Array]:
        """The rows that are hidden from each behaviour that an entry names, and from ANY other."""
        if not self._reasons:
            return {ANY: np.empty(0, np.int64)}
        entries, rows = matches(self._axes, flows)
        in_force = flows["ts"][rows] < self._expiries[entries]
        entries, rows = entries[in_force], rows[in_force]
        self._count(self._reason_of[entries], rows, flows)
        return {name: _distinct(rows[applies[entries]]) for name, applies in self._applying.items()}

    def _count(self, reasons: Array, rows: Array, flows: Flows) -> None:
        pairs = _distinct((reasons * len(flows) + rows)[flows["opens"][rows]])
        counts = np.bincount(pairs // len(flows), minlength=len(self._reasons))
        self.hidden.update({self._reasons[number]: int(counts[number]) for number in np.flatnonzero(counts)})

    def _index(self, entries: Sequence[Entry]) -> None:
        numbers: dict[str, int] = {}
        self._reason_of = np.array([numbers.setdefault(entry.reason, len(numbers)) for entry in entries])
        self._reasons, self._expiries = list(numbers), np.array([entry.expiry for entry in entries])
        self.hidden.update(dict.fromkeys(numbers, 0))  # so that the summary has them in the order given
        self._applying = {
            name: np.array([not entry.behaviour or name in entry.behaviour for entry in entries])
            for name in {ANY}.union(*(entry.behaviour for entry in entries))
        }
        self._axes = [
            port_axis([entry.port for entry in entries]),
            *(address_axis([getattr(entry, end) for entry in entries], end) for end in ("src", "dst")),
            domain_axis([entry.domain for entry in entries], self._names),
        ]


def _distinct(numbers: Array) -> Array:
    """Several times as fast as `np.unique`."""
    numbers = np.sort(numbers)
    return numbers[np.diff(numbers, prepend=-1) > 0]
