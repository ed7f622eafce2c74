"""What pcap and pcapng have in common."""

from abc import ABC, abstractmethod

from netsentinel.compiled import Array, Record, helper

MAX_PACKET = 1 << 19  # twice libpcap's largest snap length
MAX_WIRE_LENGTH = 1 << 30


class Damaged(Exception):
    """The container makes no sense from here on."""


class Container(ABC):
    name: str

    def __init__(self) -> None:
        self.link_types: set[int] = set()

    @abstractmethod
    def scan(self, data: Array, frames: Array) -> tuple[int, int]:
        """Find frames at the start of `data`. Return the bytes used and the frames found.

        Using no bytes means that the next record is incomplete. Damage is raised only when it comes first,
        so everything before it has been returned.
        """


@helper
def set_frame(frame: Record, begin: int, captured: int, wire_length: int) -> None:
    frame.begin, frame.end = begin, begin + captured
    frame.wire_length = min(max(wire_length, captured), MAX_WIRE_LENGTH)
