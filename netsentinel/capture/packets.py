"""The records that pass from a container to the decoder, and from the decoder to the flow table."""

from enum import IntEnum
from typing import NamedTuple

from netsentinel.compiled import Array, record_type
from netsentinel.flows.records import ENDPOINTS

FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10

# Where a link-layer frame lies in a buffer, and its LINKTYPE number.
FRAME = record_type(ts="i8", begin="i4", end="i4", wire_length="i4", link="i4")

PACKET = record_type(
    ends=ENDPOINTS,
    ts="i8",
    ip_bytes="i4",
    payload_bytes="i4",
    seq="u4",
    ack="u4",
    frames="i4",  # that it stands for in events: more than one for fragments, and none for a tunnel's outer packet
    tunnel="u2",  # see `tunnel_mark`
    depth="u1",  # the tunnels around it
    flags="u1",
    ports_only="?",  # a snap length cut off the rest of its TCP header
    zero_window="?",
    one_way="?",  # an ICMP type that has no partner
    from_server="?",  # the payload is a DNS or NTP response
    names="u1",  # how many it carried
)


class Decoded(NamedTuple):
    packets: Array
    names: Array  # in the packets' order, and as yet without clocks


class Fate(IntEnum):
    """What became of a frame. The names of all but the first are shown to users."""

    DECODED = 0
    NOT_IP = 1
    UNSUPPORTED_LINK_TYPE = 2
    DUPLICATE = 3
    SHORT_LINK_HEADER = 4
    SHORT_IP_HEADER = 5
    SHORT_TCP_HEADER = 6
    SHORT_UDP_HEADER = 7
    SHORT_ICMP_HEADER = 8
    BAD_IP_VERSION = 9
    BAD_IP_LENGTH = 10
    BAD_TCP_LENGTH = 11
    BAD_UDP_LENGTH = 12
    TOO_MANY_HEADERS = 13
    ENCRYPTED_OR_AGGREGATED_WIFI = 14

    def __str__(self) -> str:
        words = self.name.split("_")
        return " ".join(word if word in ("IP", "TCP", "UDP", "ICMP") else word.lower() for word in words)
