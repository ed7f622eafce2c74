"""Analysing a little made-up traffic, so that the kernels are compiled before they are needed. Nothing is sent."""

import os
import struct
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from netsentinel.analysis.offline import analyze
from netsentinel.capture.pcapng import packed_block
from netsentinel.capture.reader import CaptureReader
from netsentinel.flows.records import TCP, UDP
from netsentinel.outputs import conn_log, eve
from netsentinel.pipeline.stages import Pipeline
from netsentinel.support.stream import Stream
from netsentinel.support.times import SECOND

START = 1_700_000_000 * SECOND
FLOWS = 2500  # a second apart, which warms up the learned detectors
CLIENT, SERVER = bytes([10, 0, 0, 1]), bytes([192, 0, 2, 1])
SYN, REFUSAL = 0x02, 0x14
QUESTION = b"\x07example\x03com\x00" + struct.pack(">HH", 1, 1)
ANSWER = struct.pack(">HHHIH", 0xC00C, 1, 1, 60, 4) + SERVER


def rehearse(config: Path | None, rules: Path | None) -> None:
    with tempfile.TemporaryDirectory(prefix="netsentinel-") as scratch:
        capture, newer, results = (Path(scratch, name) for name in ("made-up.pcap", "made-up.pcapng", "results"))
        capture.write_bytes(b"".join(_pcap()))
        newer.write_bytes(b"".join(_pcapng()))
        analyze(capture, results, scores=True, config=config, rules=rules)
        for other in (newer, results / "conn.log"):
            analyze(other, config=config, rules=rules)


def _pour(data: bytes, descriptor: int) -> None:
    with os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data)


def warm_up(pipeline: Pipeline) -> None:
    """The sensor's quicker way, for Linux, which works on a full disk too. The pipeline is of no use afterwards."""
    reading, writing = os.pipe()
    threading.Thread(target=_pour, args=(b"".join(_pcap()), writing), daemon=True).start()
    with os.fdopen(reading, "rb") as capture, Stream(Path(f"/proc/self/fd/{capture.fileno()}")) as stream:
        for batch in CaptureReader([stream]):
            pipeline.feed(batch)
            if batch.connections is not None:
                list(conn_log.Rows().spell(batch.connections))
    for news in pipeline.news():
        eve.line(news.incident)


def _frames() -> Iterator[tuple[int, bytes]]:
    """A look-up, and then a port scan."""
    yield START, _ip(CLIENT, SERVER, UDP, _dns(40000, 53, 0x0100, b""))
    yield START, _ip(SERVER, CLIENT, UDP, _dns(53, 40000, 0x8180, ANSWER))
    for port in range(1, FLOWS):
        yield START + port * SECOND, _ip(CLIENT, SERVER, TCP, _tcp(40000, port, SYN))
        yield START + port * SECOND, _ip(SERVER, CLIENT, TCP, _tcp(port, 40000, REFUSAL))


def _ip(src: bytes, dst: bytes, proto: int, payload: bytes) -> bytes:
    header = struct.pack(">BBHIBBH", 0x45, 0, 20 + len(payload), 0, 64, proto, 0)
    return bytes(12) + b"\x08\x00" + header + src + dst + payload


def _tcp(src_port: int, dst_port: int, flags: int) -> bytes:
    return struct.pack(">HHIIBBHI", src_port, dst_port, 0, 1, 0x50, flags, 8192, 0)


def _dns(src_port: int, dst_port: int, flags: int, answer: bytes) -> bytes:
    message = struct.pack(">HHHHI", 1, flags, 1, bool(answer), 0) + QUESTION + answer
    return struct.pack(">HHHH", src_port, dst_port, 8 + len(message), 0) + message


def _pcap() -> Iterator[bytes]:
    yield struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    for time, frame in _frames():
        yield struct.pack("<IIII", *divmod(time, SECOND), len(frame), len(frame)) + frame


def _pcapng() -> Iterator[bytes]:
    yield packed_block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    yield packed_block(1, struct.pack("<HHI", 1, 0, 65535))
    for time, frame in _frames():
        yield packed_block(6, struct.pack("<IIIII", 0, *divmod(time, 1 << 32), len(frame), len(frame)) + frame)
