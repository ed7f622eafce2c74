"""Feed damaged frames, names and containers to the capture reader, with bounds checks on in every kernel.

    python benchmarks/fuzz_captures.py --minutes 10 [packets] [names] [containers]

Each round has its own seed, so `--first N --rounds 1` repeats a failure.
"""

import argparse
import itertools
import os
import struct
import sys
import tempfile
import time
from collections import Counter
from ctypes.util import find_library
from pathlib import Path
from random import Random

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # before numba is imported
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import frames
import numpy as np
from traffic import CLIENT, SERVER, exchange, icmp, ip, pcap, udp

from netsentinel import NetSentinelError
from netsentinel.capture.reader import CaptureReader, first_time
from netsentinel.compiled import kernel
from netsentinel.compiled.octets import byte
from netsentinel.flows.fields import Flows
from netsentinel.names.stage import Names
from netsentinel.support.stream import Stream

TELLING_BYTES = bytes([0, 0, 1, 2, 4, 6, 8, 17, 41, 43, 44, 47, 51, 58, 60, 63, 0x45, 0x60, 0x80, 0xC0, 0xFF, 0xFF])
HEADERS = (
    b"\x2b\0" + bytes(6) + b"\x3c\2\0\1" + bytes(20) + b"\x33\2\1\2\0\0\xc9\x10" + bytes(16) + b"\x11\1" + bytes(10)
)
PLAIN = [
    *(frame for _, frame in exchange(">S <SA >A >PA:9 <FA >R")),
    frames.SYN6,
    ip("2001::1", "::2", 0, HEADERS + frames.DATAGRAM[34:]),
    udp(CLIENT, 123, SERVER, 123, b"\4" * 48),
    frames.answer(b"a.test", SERVER),
    icmp(CLIENT, SERVER, 8),
    icmp("::1", "::2", 128),
]
MESSAGES = [
    frames.message(b"www.example.test"),
    frames.message(b".".join([b"0123456789abcdef" * 3 + b"\xff" * 15] * 4), 16),
    frames.message(b"many.test", addresses=[SERVER] * 70),
    frames.message(b"a.test", addresses=["::1", SERVER]),
]
STATEMENTS = [frames.hello("a.test"), *map(frames.request, (b" a.test.:80 ", b"[::1]:80", b"x" * 255))]
FILTERS = ["not tcp[tcp[12] >> 2 : 4] / ip[1] = 1", "ip6 protochain 17 or udp[len - 40 : 2] > 9"] * bool(
    find_library("pcap")
)


def damaged(random: Random, data: bytes) -> bytes:
    changed = bytearray(data)
    for _ in range(random.choice([0, 1, 1, 2, 3, 8])):
        at = random.randrange(min(len(changed), random.choice([64, 160, 1 << 20])) + 1)
        new = random.choice([bytes([random.choice(TELLING_BYTES)]), random.randbytes(1), random.randbytes(2)])
        changed[at : at + random.choice([len(new)] * 8 + [0, 8])] = new
    return bytes(changed[: random.randrange(len(changed) + 1)] if random.random() < 0.3 else changed)


def capture_of(random: Random, link_type: int, made: list[bytes]) -> bytes:
    """Some frames claim to have been longer on the wire, as under a snap length."""
    records, now = [], 10**15
    for frame in made:
        now += random.choice([0, 1, 100, 10**4]) if random.random() < 0.995 else random.randrange(-(10**7), 10**8)
        wire_length = len(frame) + random.choice([0, 0, 100, 70_000])
        records.append(struct.pack("<4I", *divmod(now, 10**6), len(frame), wire_length) + frame)
    return pcap([], link_type) + b"".join(records)


def packets(random: Random) -> list[tuple[bytes, int | None]]:
    """Captures, each with its number of frames if that is known."""
    captures = []
    for link_type, wrap in frames.LINKS.values():
        made: list[bytes] = []
        while len(made) < 1000:
            pieces = [random.choice(PLAIN)]
            for _ in range(random.choice([0, 0, 1, 1, 2, 6])):
                if random.random() < 0.25:
                    size, ident = random.choice([8, 24, 64]), random.randrange(50)
                    pieces = [part for piece in pieces[:9] for part in frames.fragments(piece, size, ident)] or pieces
                else:
                    pieces = list(map(random.choice(list(frames.TUNNELS.values())), pieces))
            for piece in random.sample(pieces, len(pieces)):
                frame = damaged(random, wrap(piece)) if random.random() < 2 / len(pieces) else wrap(piece)
                made += [frame] * random.choice([1] * 8 + [2, 7])
        captures.append((capture_of(random, link_type, made), len(made)))
    return captures


def names(random: Random) -> list[tuple[bytes, int | None]]:
    made = []
    for _ in range(5000):
        message = damaged(random, random.choice(MESSAGES))
        stream = damaged(random, (struct.pack(">H", len(message)) + message) * random.randint(1, 3))
        made += [udp(CLIENT, 53, SERVER, 53, message), frames.segment(stream + b"\0", port=53)]
        made.append(frames.segment(damaged(random, random.choice(STATEMENTS)) or b"\0"))
    return [(capture_of(random, 1, made), len(made))]


def containers(random: Random) -> list[tuple[bytes, int | None]]:
    simple = frames.block(3, struct.pack("<I", len(frames.SYN)) + frames.SYN)
    old = frames.block(2, struct.pack("<5I", 0, 0, 0, len(frames.SYN), len(frames.SYN)) + frames.SYN)
    sections = frames.pcapng(PLAIN[:2], link_types=(1, 101)) + simple + old + frames.pcapng(PLAIN[:2], ">")
    seeds = random.choices([pcap(list(enumerate(PLAIN[:4]))), sections, sections], k=100)
    return [(seed[:4] + damaged(random, seed[4:]), None) for seed in seeds]


def read(path: Path, count: int | None, bpf: str | None, stage: Names, totals: Counter[str]) -> None:
    """Every frame must end up in a flow or be counted as skipped, and time must never step back."""
    with Stream(path) as stream:
        first_time(stream.head)
        reader, counted, clock = CaptureReader([stream], batch_size=1000, bpf=bpf), 0, 0
        for events, _, found in reader:
            stage.observe(found, flows := Flows(events))
            assert all((stage.text(name) or "").isprintable() for name in {*flows["name"], *flows["query"]})
            assert (np.diff(events["clock"], prepend=clock) >= 0).all()
            counted += int(events["packets"].sum() + events["reply_packets"].sum())
            clock, totals["names"] = events["clock"].max(initial=clock), totals["names"] + len(found)
    assert count in (None, counted + reader.intake.skipped.total())
    totals.update(reader.intake.skipped, captures=1, decoded=counted, cut=int(bool(reader.intake.cut)))


def read_past_the_end(data: np.ndarray) -> int:
    return byte(data, len(data))


def require_bounds_checks() -> None:
    try:
        kernel(read_past_the_end)(np.zeros(1, np.uint8))
    except IndexError:
        return
    sys.exit("bounds checks are off, so this would prove nothing")


def main() -> None:
    targets = {target.__name__: target for target in (packets, names, containers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=list(targets))
    parser.add_argument("--minutes", type=float, default=10, help="for each target")
    parser.add_argument("--rounds", type=int, help="stop sooner, after this many")
    parser.add_argument("--first", type=int, default=0, help="the first round's seed")
    args = parser.parse_args()
    require_bounds_checks()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture")
        for target in args.targets:
            totals: Counter[str] = Counter()
            deadline = time.monotonic() + 60 * args.minutes
            for seed in itertools.islice(itertools.count(args.first), args.rounds):
                random, stage = Random(seed), Names(capacity=256)
                for capture, count in targets[target](random):
                    path.write_bytes(capture)
                    try:
                        read(path, count, random.choice([None] * 8 + FILTERS), stage, totals)
                    except Exception as error:
                        error.add_note(f"in {target}, round {seed}")
                        if not (isinstance(error, NetSentinelError) and "link type" in str(error)):
                            raise
                if time.monotonic() > deadline:
                    break
            print(f"{target}, rounds {args.first} to {seed}: {dict(totals.most_common(18))}", flush=True)


if __name__ == "__main__":
    main()
