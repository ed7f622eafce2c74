"""A packet socket on one network interface."""

import contextlib
import fcntl
import socket
import struct

import numpy as np

from netsentinel.capture.bpf import INSTRUCTION, RAW_IP, compile_program
from netsentinel.live.packets.ring import BLOCK, BLOCK_TIMEOUT, ETHERNET, TAG
from netsentinel.live.packets.trimming import with_trimming
from netsentinel.support.errors import NetSentinelError

# From linux/if_packet.h and its neighbours.
SOL_PACKET, SO_ATTACH_FILTER, GET_FLAGS = 263, 26, 0x8913
ADD_MEMBERSHIP, RX_RING, STATISTICS, VERSION, RESERVE, IGNORE_OUTGOING = 1, 5, 6, 10, 12, 23
TPACKET_V3, PROMISCUOUS, ALL_PROTOCOLS, RUNNING = 2, 1, 3, 0x40
ETHERNET_DEVICE, LOOPBACK_DEVICE = 1, 772

NO_PRIVILEGE = (
    "capturing needs the capability CAP_NET_RAW; run it from the systemd unit in docs/deploying.md, or try it with sudo"
)
SIMPLER = "shorten it or raise net.core.optmem_max, and do without protochain"


class Interface:
    def __init__(self, name: str, blocks: int) -> None:
        self.name, self._index = name, 0
        self.arrived = 0  # packets that passed the filter
        self._device = _device_type(name)
        # Of any other kind of link, such as a VPN's, the kernel strips the header.
        self.link_type = ETHERNET if self._device in (ETHERNET_DEVICE, LOOPBACK_DEVICE) else RAW_IP
        self.socket = _packet_socket(socket.SOCK_RAW if self.link_type == ETHERNET else socket.SOCK_DGRAM)
        self.socket.setsockopt(SOL_PACKET, VERSION, TPACKET_V3)
        self.socket.setsockopt(SOL_PACKET, RESERVE, TAG)
        request = struct.pack("7I", BLOCK, blocks, BLOCK, blocks, BLOCK_TIMEOUT // 1000, 0, 0)
        self.socket.setsockopt(SOL_PACKET, RX_RING, request)
        if self._device == LOOPBACK_DEVICE:  # each packet both leaves and arrives
            self.socket.setsockopt(SOL_PACKET, IGNORE_OUTGOING, 1)

    def close(self) -> None:
        self.socket.close()

    def set_filter(self, expression: str | None) -> None:
        """Bulk data is trimmed from then on, whether or not there is an expression."""
        program = compile_program(expression, self.link_type) if expression else np.empty(0, INSTRUCTION)
        if self.link_type == ETHERNET:
            program = with_trimming(program)
        if len(program):
            place = struct.pack("HP", len(program), program.ctypes.data)
            try:
                self.socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, place)
            except OSError as error:
                raise NetSentinelError(f"the kernel refuses the BPF filter ({error.strerror}); {SIMPLER}") from None

    def listen(self) -> str | None:
        """Begin to receive, or go on doing so, and return what prevents it.

        The kernel resumes by itself when an interface comes up, but not when one is removed and made again.
        """
        try:
            index = socket.if_nametoindex(self.name)
            if index != self._index or self.socket.getsockname()[0] != self.name:
                self.socket.bind((self.name, ALL_PROTOCOLS))
                self.socket.setsockopt(SOL_PACKET, ADD_MEMBERSHIP, struct.pack("iH10x", index, PROMISCUOUS))
                self._index = index
            reply = fcntl.ioctl(self.socket, GET_FLAGS, struct.pack("40s", self.name.encode()))
        except OSError:
            return f"{self.name} has gone; capture will resume when it is back"
        if not struct.unpack_from("H", reply, 16)[0] & RUNNING:
            return f"{self.name} is down or unplugged; capture will resume when it is up (ip link set {self.name} up)"
        return None

    def take_drops(self) -> int:
        """The packets that found the ring full, since the last call. It brings `arrived` up to date."""
        arrived, dropped, _ = struct.unpack("3I", self.socket.getsockopt(SOL_PACKET, STATISTICS, 12))
        self.arrived += arrived
        return dropped


def _packet_socket(kind: int) -> socket.socket:
    """It receives nothing until it is bound to a protocol."""
    try:
        return socket.socket(socket.AF_PACKET, kind, 0)
    except PermissionError:
        raise NetSentinelError(NO_PRIVILEGE) from None


def _device_type(name: str) -> int:
    with _packet_socket(socket.SOCK_RAW) as probe, contextlib.suppress(OSError, ValueError):
        probe.bind((socket.if_indextoname(socket.if_nametoindex(name)), 0))
        return probe.getsockname()[3]
    names = ", ".join(each for _, each in socket.if_nameindex())
    raise NetSentinelError(f"there is no interface {name}; give -i one of {names}")
