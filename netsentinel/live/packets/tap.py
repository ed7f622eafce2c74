"""Network interfaces as a live source. A thread of its own empties the rings, whatever the pipeline is doing."""

import contextlib
import queue
import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np

from netsentinel.capture.bpf import Filter
from netsentinel.capture.decode import Decoder
from netsentinel.capture.meter import FlowMeter
from netsentinel.capture.packets import PACKET, Decoded
from netsentinel.flows.source import BATCH, Batch
from netsentinel.live.packets.interface import Interface
from netsentinel.live.packets.ring import BLOCK, FRAMES_AT_ONCE, LATENCY, MAX_MEMORY, Rings
from netsentinel.live.source import PATIENCE, LiveSource
from netsentinel.live.steady import SteadyClock
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import SECOND

HEARTBEAT = SECOND  # a batch goes out this often, however small
NAP = 0.025  # seconds between looks at the rings; 10 Gbit/s of whole packets fills 31 MB meanwhile
MAX_NAPS = 5  # between two reads, each of which has a fixed cost
MAX_WAITING = 32  # batches; they let the pipeline pause for a checkpoint


class Tap(LiveSource):
    meters_packets = True

    def __init__(self, names: Sequence[str], bpf: str | None = None, ring_megabytes: int = 64) -> None:
        names = list(dict.fromkeys(names))
        super().__init__(", ".join(names))
        if len(names) * ring_megabytes << 20 >= MAX_MEMORY:
            raise NetSentinelError(f"the rings must come to under {MAX_MEMORY >> 20} MB; lower sensor.ring_megabytes")
        blocks = (ring_megabytes << 20) // BLOCK
        self._interfaces = [self._stack.enter_context(contextlib.closing(Interface(name, blocks))) for name in names]
        link_types = [each.link_type for each in self._interfaces]
        self._rings = Rings([each.socket.fileno() for each in self._interfaces], link_types, blocks)
        self._link_types = set(link_types)
        self._filter = self._place_filter(bpf)
        self._decoder, self._meter = Decoder(2 * FRAMES_AT_ONCE), FlowMeter(BATCH)
        self._batches: queue.Queue[tuple[int, Batch]] = queue.Queue(MAX_WAITING)  # each with the clock it was made at
        self._stopping, self._abandoned = threading.Event(), False
        self._filtered = 0
        self._clock = SteadyClock()
        self._reached = self._clock.latest

    @property
    def evictions(self) -> int:
        return self._meter.evictions

    def rehearse(self) -> None:
        self._rings.is_filling()
        for count in (1, 2):  # to numba, the column of one packet is another type
            SteadyClock().place(np.zeros(count, PACKET)["ts"], fresh=True)
        list(self._decoder.feed(self._rings.data, self._rings.read(0)[0]))
        list(self._meter.feed_timed(self._decoder.drain(), np.empty(0, np.int64)))

    def start(self, position: dict[str, Any], watermark: int = 0) -> None:
        self._clock = SteadyClock(position.get("clock", (watermark, watermark) if watermark else None))
        self._reached = self._clock.latest
        self._check_interfaces()
        self._capturing = self._stack.enter_context(ThreadPoolExecutor(1, "capture")).submit(self._capture)
        self._stack.callback(self._abandon)

    def poll(self) -> Iterator[Batch]:
        try:
            self._reached, batch = self._batches.get(timeout=PATIENCE)
        except queue.Empty:
            if self._capturing.done():
                self._capturing.result()
        else:
            yield batch

    def finish(self) -> Iterator[Batch]:
        self._stopping.set()
        while not (self._capturing.done() and self._batches.empty()):
            yield from self.poll()
        self._capturing.result()

    def position(self) -> dict[str, Any]:
        return {"clock": self._clock.mark()}

    def lag(self) -> float:
        return max(self._clock.now() - self._reached - HEARTBEAT - LATENCY, 0) / SECOND

    def pulses(self) -> dict[str, int]:
        working = (each for each in self._interfaces if each.name not in self.troubles)
        return {f"no packets are coming on {each.name}; check the tap and the filter": each.arrived for each in working}

    def skipped(self) -> Counter[str]:
        return self._decoder.skipped() + Counter({"filtered out": self._filtered})

    def oddities(self) -> Counter[str]:
        return self._decoder.oddities() + self._meter.oddities() + Counter({"steps of the clock": self._clock.steps})

    def _place_filter(self, expression: str | None) -> Filter | None:
        """The kernel filters most cheaply, but has taken out the VLAN tag by then. So a filter on tags is ours."""
        if expression and re.search(r"\bvlan\b", expression):
            ours = Filter(expression)
            ours.sift(self._rings.data, self._rings.read(0)[0], self._link_types)  # a mistake shows now
            return ours
        for interface in self._interfaces:
            interface.set_filter(expression)
        return None

    def _abandon(self) -> None:
        self._abandoned = True
        self._stopping.set()

    def _capture(self) -> None:
        clock, beat = self._clock, 0
        while not self._stopping.is_set():
            more = self._read(now := clock.now())
            if now >= beat:
                beat = now + HEARTBEAT
                self._beat(clock.latest if more else clock.pass_until(now - LATENCY))
            for _ in range(0 if more else MAX_NAPS):
                time.sleep(NAP)
                if self._rings.is_filling():
                    break
        self._wind_down(clock.now())

    def _wind_down(self, stopped: int) -> None:
        time.sleep(LATENCY / SECOND)
        while self._read(self._clock.now()) and self._clock.latest < stopped:
            pass
        self._measure(self._decoder.finish(), fresh=True)
        self._send(self._meter.finish())
        self._check_interfaces()

    def _read(self, now: int) -> bool:
        """Returns whether more packets are ready."""
        frames, more = self._rings.read(now + self._clock.ahead)
        if count := len(frames):
            if self._filter:
                frames = self._filter.sift(self._rings.data, frames, self._link_types)
            decoded = list(self._decoder.feed(self._rings.data, frames))
            self._measure(chain(decoded, [self._decoder.drain()]), fresh=not more)
            self.received += count
            self._filtered += count - len(frames)
        return more

    def _measure(self, batches: Iterable[Decoded], fresh: bool) -> None:
        for decoded in batches:
            self._send(self._meter.feed_timed(decoded, self._clock.place(decoded.packets["ts"], fresh)))

    def _beat(self, until: int) -> None:
        """Flows fall due even when no packet comes to move the clock."""
        self._send(self._meter.feed_timed(self._decoder.drain(), np.empty(0, np.int64), until))
        self._send([self._meter.drain()])
        self._check_interfaces()

    def _send(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            while not self._abandoned:
                with contextlib.suppress(queue.Full):
                    self._batches.put((self._clock.latest, batch), timeout=PATIENCE)
                    break

    def _check_interfaces(self) -> None:
        self.dropped += sum(each.take_drops() for each in self._interfaces)
        self.troubles = {each.name: trouble for each in self._interfaces if (trouble := each.listen())}
