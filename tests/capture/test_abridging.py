"""Frames that were cut short for the journey between workers decode as the whole ones do."""

from random import Random

import fuzz_captures
import numpy as np
import pytest
from frames import TUNNELS, fragments, hello, over_udp, patched, segment
from traffic import CLIENT, SERVER, icmp, ip, pcap, tcp, udp

from netsentinel.capture.abridging import abridge
from netsentinel.capture.file import CaptureFile
from netsentinel.capture.reader import CaptureReader
from netsentinel.support.stream import Stream


class Abridged(CaptureFile):
    def frames(self, batch_size, filter):
        return (abridge(*piece) for piece in super().frames(batch_size, filter))


def decoded(path, opener):
    with Stream(path) as stream:
        reader = CaptureReader([stream], opener=opener)
        packets, names = (np.concatenate(column) for column in zip(*reader.packets(), strict=True))
    packets[["seq", "ack", "zero_window"]][(packets["ends"]["proto"] != 6) | packets["ports_only"]] = 0  # never set
    return packets.tolist(), [name["text"][: name["length"]].tobytes() for name in names], reader.intake


def bulky(random):
    """Copies, and near copies that differ in one byte anywhere, of packets that are long enough to be cut."""
    noise = random.randbytes(300)
    kinds = [udp(CLIENT, 5000, SERVER, 443, noise), tcp(CLIENT, 5000, SERVER, 80, "S", size=300), segment(noise)]
    kinds += [icmp(CLIENT, SERVER, 8), ip(CLIENT, SERVER, 50, noise), segment(hello("a.test"))]
    kinds += [wrap(kinds[0]) for wrap in TUNNELS.values()]
    kinds += [over_udp(2152, b"\x34\xff" + bytes(9) + b"\1" + b"\1\0\0\1" * 30 + bytes(40))]  # no tunnel, until cut
    made = []
    for ident in range(2000):
        frame = random.choice(kinds)
        other = patched(frame, random.randrange(34, len(frame)), random.randbytes(1))
        made += fragments(frame, 128, ident) if ident % 9 == 0 else [frame, random.choice([frame, other])]
    return [(fuzz_captures.capture_of(random, 1, made), None)]


@pytest.mark.parametrize("make", [bulky, fuzz_captures.packets, fuzz_captures.names])
def test_abridged_frames_decode_alike(lab, make):
    for capture, _ in make(Random(1)):
        lab.input.write_bytes(capture)
        assert decoded(lab.input, Abridged) == decoded(lab.input, CaptureFile)


def test_bulk_data_is_left_behind(lab):
    lab.input.write_bytes(pcap([(n, tcp(CLIENT, 5000, SERVER, 80, "A", size=1400)) for n in range(100)]))
    with Stream(lab.input) as stream:
        assert sum(len(data) for data, _ in Abridged(stream).frames(1000, None)) < 100 * 140
