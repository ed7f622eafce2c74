"""A filter in tcpdump's language. libpcap compiles it for each link type, and a kernel runs it."""

import ctypes

import numpy as np

from netsentinel.capture.link import ANY_IP, LINKS, LOOPBACK
from netsentinel.compiled import Array, Record, copy_record, helper, kernel, record_type, widen
from netsentinel.compiled.octets import be16, be32, byte
from netsentinel.support.errors import NetSentinelError

INSTRUCTION = record_type(code="u2", if_true="u1", if_false="u1", k="u4")
# The parts of an instruction's code, as in pcap/bpf.h.
LOAD, LOAD_X, STORE, STORE_X, ARITHMETIC, JUMP, RETURN, MOVE = range(8)
WORD, HALF, BYTE = 0x00, 0x08, 0x10
IMMEDIATE, ABSOLUTE, INDEXED, MEMORY, LENGTH, HEADER_LENGTH = range(0, 0xC0, 0x20)
ADD, SUBTRACT, MULTIPLY, DIVIDE, OR, AND, LEFT, RIGHT, NEGATE, MODULO, XOR = range(0, 0xB0, 0x10)
ALWAYS, EQUAL, GREATER, AT_LEAST, ANY_BIT = range(0, 0x50, 0x10)
FROM_X, FROM_A, TO_A = 0x08, 0x10, 0x80
MEMORY_WORDS = 16
MAX_STEPS = 1 << 16  # `protochain` compiles to a loop
REJECT = -1

RAW_IP = 101
LOOPBACK_HEADER = 4  # it depends on the machine that captured, so the filter starts after it


@helper
def _load(step: Record, data: Array, wire_length: int, x: int, memory: Array) -> int:
    mode, width, k = step.code & 0xE0, step.code & 0x18, widen(step.k)
    if mode == IMMEDIATE:
        return k
    if mode == LENGTH:
        return wire_length
    if mode == MEMORY:
        return memory[k % MEMORY_WORDS]
    at = k + (x if mode == INDEXED else 0)
    if at + (4 if width == WORD else 2 if width == HALF else 1) > len(data):
        return REJECT
    if mode == HEADER_LENGTH:
        return 4 * (byte(data, at) & 0xF)
    return be32(data, at) if width == WORD else be16(data, at) if width == HALF else byte(data, at)


@helper
def _calculate(operation: int, a: int, b: int) -> int:
    if operation in (DIVIDE, MODULO):
        return REJECT if b == 0 else a // b if operation == DIVIDE else a % b
    if operation in (LEFT, RIGHT):
        return 0 if b >= 32 else a << b & 0xFFFFFFFF if operation == LEFT else a >> b
    if operation in (OR, AND, XOR):
        return a | b if operation == OR else a & b if operation == AND else a ^ b
    return (
        a + b if operation == ADD else a - b if operation == SUBTRACT else a * b if operation == MULTIPLY else -a
    ) & 0xFFFFFFFF


@helper
def _jump(step: Record, a: int, b: int) -> int:
    test = step.code & 0xF0
    if test == ALWAYS:
        return widen(np.int32(step.k))
    holds = a == b if test == EQUAL else a > b if test == GREATER else a >= b if test == AT_LEAST else a & b != 0
    return widen(step.if_true if holds else step.if_false)


@helper
def _accepts(program: Array, data: Array, wire_length: int, memory: Array) -> bool:
    a = x = at = 0
    for _ in range(MAX_STEPS):
        if a == REJECT or x == REJECT or not 0 <= at < len(program):
            break
        step = program[at]
        kind, k = step.code & 7, widen(step.k)
        at += 1
        if kind == LOAD:
            a = _load(step, data, wire_length, x, memory)
        elif kind == LOAD_X:
            x = _load(step, data, wire_length, x, memory)
        elif kind == JUMP:
            at += _jump(step, a, x if step.code & FROM_X else k)
        elif kind == RETURN:
            return (a if step.code & FROM_A else k) != 0
        elif kind == ARITHMETIC:
            a = _calculate(step.code & 0xF0, a, x if step.code & FROM_X else k)
        elif kind == MOVE:
            a = x = x if step.code & TO_A else a
        else:
            memory[k % MEMORY_WORDS] = a if kind == STORE else x
    return False


@kernel
def _sift(program: Array, link: int, skip: int, data: Array, frames: Array, memory: Array) -> int:
    """Drop those of one link's frames that the program rejects, and return how many frames are left."""
    kept = 0
    for row in range(len(frames)):
        frame = frames[row]
        if frame.link != link or _accepts(program, data[frame.begin + skip : frame.end], frame.wire_length, memory):
            if kept != row:
                copy_record(frames[kept], frame)
            kept += 1
    return kept


def compile_program(expression: str, link_type: int) -> Array:
    from scapy.arch.common import compile_filter
    from scapy.error import Scapy_Exception

    try:
        program = compile_filter(expression, linktype=RAW_IP if LINKS[link_type] in (LOOPBACK, ANY_IP) else link_type)
    except ImportError:
        raise NetSentinelError("a BPF filter needs libpcap, which is not installed") from None
    except Scapy_Exception as error:
        raise NetSentinelError(f"BPF on link type {link_type}: {error}") from None
    return np.frombuffer(ctypes.string_at(program.bf_insns, program.bf_len * INSTRUCTION.itemsize), INSTRUCTION)


class Filter:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._programs: dict[int, Array] = {}
        self._memory = np.zeros(MEMORY_WORDS, np.int64)

    def sift(self, data: Array, frames: Array, link_types: set[int]) -> Array:
        """The frames that pass, moved to the front."""
        for link_type in link_types & LINKS.keys():
            if link_type not in self._programs:
                self._programs[link_type] = compile_program(self._expression, link_type)
            skip = LOOPBACK_HEADER if LINKS[link_type] == LOOPBACK else 0
            frames = frames[: _sift(self._programs[link_type], link_type, skip, data, frames, self._memory)]
        return frames
