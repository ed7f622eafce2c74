"""What a source hands to the pipeline."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows
from netsentinel.flows.names import NO_NAMES

BATCH = 32_768  # events; large enough that Python's share of the time is small


class Batch(NamedTuple):
    events: Array
    connections: Array | None = None  # the flows that ended, when the source meters packets itself
    names: Array = NO_NAMES  # see names/record.py for when they are due


@dataclass
class Intake:
    """What was read, and what was not."""

    format: str
    packets: int = 0  # packets and bytes that went into flows
    ip_bytes: int = 0
    flows: int = 0
    first: int | None = None  # microseconds since the epoch
    last: int | None = None
    skipped: Counter[str] = field(default_factory=Counter)  # packets or rows, by reason
    noted: Counter[str] = field(default_factory=Counter)  # oddities that cost no packet or row
    cut: str | None = None  # why a file ended early
    files: Counter[str] = field(default_factory=Counter)  # those read, by format
    skipped_files: Counter[str] = field(default_factory=Counter)  # by reason
    warnings: list[str] = field(default_factory=list)  # what may make the results less than the user expects

    def add(self, other: "Intake") -> None:
        """Take over a reader's account."""
        self.format, self.cut = other.format, other.cut
        self.files += other.files
        self.skipped_files += other.skipped_files
        self.skipped += other.skipped
        self.noted += other.noted
        self.warnings += other.warnings

    def warn_of_cut(self, name: object, cause: str) -> None:
        self.cut = cause
        self.warnings.append(f"{name}: {cause}; the results cover what came before")

    def count(self, events: Flows) -> None:
        self.flows += int(events["opens"].sum())
        self.packets += int(events["packets"].sum() + events["reply_packets"].sum())
        self.ip_bytes += int(events["bytes"].sum() + events["reply_bytes"].sum())
        first, last = int(events["ts"].min()), int((events["ts"] + events["span"]).max())
        self.first = first if self.first is None else min(self.first, first)
        self.last = last if self.last is None else max(self.last, last)


class Source(Protocol):
    intake: Intake
    meters_packets: bool

    def __iter__(self) -> Generator[Batch, None, None]:
        """Events in clock order. A batch may be empty."""

    def progress(self) -> float:
        """The share of the work that is done."""


def itemise(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common() if count)
