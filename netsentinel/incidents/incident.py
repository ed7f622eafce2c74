"""An incident, as every output and every Python caller sees it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:  # these bring in numba, which reading a stored incident has no need of
    from netsentinel.compiled import Array
    from netsentinel.flows.conditions import Filter
    from netsentinel.rules.model import Behaviour
    from netsentinel.scoring.labels import Finding

PictureKind: TypeAlias = Literal["ports", "hosts", "gaps", "flows", "packets", "bytes"]


class Definition(NamedTuple):
    """What a stored incident keeps of its behaviour, whose rule file may since have changed or gone."""

    number: int
    attack: str | None
    category: str
    severity: int
    resembles: str
    leads_a_day: int

    @classmethod
    def of(cls, behaviour: Behaviour | Definition) -> Definition:
        return cls(*(getattr(behaviour, name) for name in cls._fields))


class Vote(NamedTuple):
    """What a member of the panel found at the incident's strongest moment."""

    member: str
    value: float  # for a learned detector, its tail probability
    limit: float  # the highest that the value reached
    window: int | None  # microseconds; a learned detector has none, nor has a plain fact
    text: str


class Also(NamedTuple):
    """Another behaviour that the incident alerted as."""

    behaviour: str
    start: int
    sentence: str


class Sample(NamedTuple):
    ts: int
    uid: str
    src: str
    src_port: int
    dst: str
    dst_port: int
    proto: int
    community_id: str


class Selector(NamedTuple):
    """Takes in the events that pass the filters, within a span, and whose fields hash to one of the keys."""

    flows: tuple[Filter, ...]
    fields: tuple[str, ...]
    keys: Array
    start: int
    end: int


class Link(NamedTuple):
    """Who talked to whom. None stands for all the hosts that are too rare to be named."""

    src: str | None
    dst: str | None
    share: float  # of a sample of its events


class Picture(NamedTuple):
    """A few hundred points in time. The rows of `values` are, by kind:

    - ports, hosts: for a sample of events, the port or the place in `hosts`; and whether it was answered
    - gaps: the time since the call before, for the latest calls of one subject
    - flows, packets: how many in each `step`
    - bytes: how many were sent in each `step`; and how many came back
    """

    kind: PictureKind
    times: Array
    values: Array
    links: tuple[Link, ...] = ()
    hosts: tuple[str, ...] = ()  # in order of address
    answered: tuple[tuple[str, str], ...] = ()  # some of the hosts that did, each with a port such as 22/tcp
    step: int = 0
    usual: float | None = None  # for each second just before the incident, at the end of its flows that is named next
    usual_end: str = "dst"
    limit: float | None = None  # for each second: the pace at which an alert becomes possible


@dataclass(frozen=True)
class Incident:
    """One subject's episode. Times are microseconds since the epoch."""

    id: str
    alert: bool  # otherwise it is a lead
    behaviour: str
    sentence: str
    score: float
    start: int
    end: int
    direction: str  # of its strongest flow: inbound, outbound, internal or external
    source: str | None  # None when there are several
    target: str | None
    port: int | None
    sources: int  # beyond 65,536 these two are estimates
    targets: int
    flows: int
    votes: tuple[Vote, ...]
    also: tuple[Also, ...]
    names: dict[str, str]  # of targets, by address
    query: str | None  # one of its DNS queries that looked like data
    samples: tuple[Sample, ...] = field(repr=False)
    definition: Behaviour | Definition = field(repr=False, compare=False)
    selectors: tuple[Selector, ...] = field(repr=False, compare=False)
    findings: tuple[Finding, ...] = field(repr=False, compare=False)  # what a label on it keeps
    parties: tuple[str, ...] = field(default=(), repr=False)  # what alerted, as `panel field hash`, and then any sensor
    panel: str = field(default="", repr=False)  # the one whose votes these are
    picture: Picture | None = field(default=None, repr=False, compare=False)
    home: tuple[str, ...] = field(default=(), repr=False)  # the setting under which its selectors hold
    culprits: tuple[str, ...] = field(default=(), repr=False)  # the attackers whose addresses cannot be forged
    crowd: bytes = field(default=b"", repr=False, compare=False)  # hashes of its hosts, if the samples lack some
    sensor: str = ""  # the one that saw it, if that was given a name

    @property
    def subject(self) -> str | None:
        """The host by which another sensor would know it: the outside one if there is one, and else the source."""
        return (self.target or self.source) if self.direction == "outbound" else (self.source or self.target)

    @property
    def because(self) -> str:
        return ", ".join(vote.text for vote in self.votes)

    @property
    def finding(self) -> Finding:
        """The one that its votes come from."""
        fired = {vote.member: vote.value for vote in self.votes}
        own = (finding for finding in self.findings if finding.panel == self.panel)
        return max(own, key=lambda finding: fired.items() <= finding.values.items())

    @property
    def rank(self) -> tuple[bool, float, int, str]:
        """Sorts the worst first."""
        return not self.alert, -self.score, self.start, self.id
