"""How the sensor is doing: a line for `systemctl status`, and metrics for Prometheus."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from netsentinel.live.troubles import Troubles
from netsentinel.support.errors import NetSentinelError, printable
from netsentinel.support.times import SECOND
from netsentinel.support.words import counted

MAX_LAG = 10  # seconds
LOSS_MEMORY = 60  # seconds for which a loss of packets remains a trouble
EXPECTED = {"not IP", "duplicate", "filtered out", "reported twice"}  # reasons to skip that are no news

log = logging.getLogger("netsentinel")


class Vitals(NamedTuple):
    """The counts are since the start."""

    unit: str  # what the source receives: packet or line
    received: int
    dropped: int
    flows: int
    evictions: int
    alerts: int
    labels: int
    lag: float
    checkpoint: float  # when the last was saved, or zero
    skipped: Counter[str]
    noted: Counter[str]

    def __str__(self) -> str:
        counts = [counted(self.received, self.unit), f"{self.dropped:,} dropped", counted(self.flows, "flow")]
        if unusable := sum(count for reason, count in self.skipped.items() if reason not in EXPECTED):
            counts.insert(2, f"{unusable:,} skipped")
        return ", ".join(
            [*counts, counted(self.evictions, "eviction"), f"lag {self.lag:.0f} s", counted(self.alerts, "alert")]
        )


class Health(Collector):
    def __init__(self, vitals: Vitals, troubles: Troubles) -> None:
        self.vitals, self._troubles = vitals, troubles
        self._last_loss = -float("inf")
        self._heard: dict[str, tuple[int, float]] = {}  # each pulse's count, and when it reached that

    def update(self, vitals: Vitals) -> None:
        if vitals.dropped > self.vitals.dropped:
            self._last_loss = time.monotonic()
        for reason in vitals.skipped.keys() - self.vitals.skipped.keys() - EXPECTED:
            log.warning("Warning: skipping a %s (%s); any more are only counted", vitals.unit, printable(reason))
        self.vitals = vitals
        losing = time.monotonic() - self._last_loss < LOSS_MEMORY
        remedy = "leave out bulk traffic with a filter, or raise sensor.ring_megabytes"
        self._troubles.set("drops", f"packets are being dropped; {remedy}" if losing else None)
        behind = vitals.lag > (1 if "lag" in self._troubles else MAX_LAG)
        self._troubles.set("lag", f"more than {MAX_LAG} s behind its input; alerts will be late" if behind else None)

    def listen(self, pulses: Mapping[str, int], max_silence: int | None) -> None:
        """An input can die and leave no sign but its silence."""
        now, before = time.monotonic(), self._heard
        self._heard = {
            name: before[name] if name in before and before[name][0] == count else (count, now)
            for name, count in pulses.items()
        }
        silent = [
            name for name, (_, since) in self._heard.items() if max_silence and now - since > max_silence / SECOND
        ]
        self._troubles.set_all("silence", {name: f"{name}, or raise sensor.max_silence" for name in silent})

    def status(self) -> str:
        return ". Warning: ".join([str(self.vitals), *self._troubles])

    def collect(self) -> Iterator[Metric]:
        vitals = self.vitals
        for name, meaning, count in (
            (f"{vitals.unit}s", "Received from the source", vitals.received),
            ("dropped_packets", "Lost because a ring was full", vitals.dropped),
            ("flows", "Flows scored", vitals.flows),
            ("evictions", "Entries pushed out of full tables", vitals.evictions),
            ("alerts", "Alerts raised", vitals.alerts),
        ):
            yield CounterMetricFamily(f"netsentinel_{name}", meaning, count)
        for name, meaning, value in (
            ("lag_seconds", "How long the oldest unread input has waited", vitals.lag),
            ("labels", "Labels in force", vitals.labels),
            ("checkpoint_timestamp_seconds", "When the last checkpoint was saved", vitals.checkpoint),
            ("troubles", "Things that are wrong now; the log names them", len(list(self._troubles))),
        ):
            yield GaugeMetricFamily(f"netsentinel_{name}", meaning, value)
        for name, meaning, counts in (
            ("skipped", "Unusable input", vitals.skipped),
            ("noted", "Oddities", vitals.noted),
        ):
            family = CounterMetricFamily(f"netsentinel_{name}", meaning, labels=["reason"])
            for reason, count in counts.items():
                family.add_metric([reason], count)
            yield family

    @contextlib.contextmanager
    def serving(self, host: str, port: int) -> Iterator[None]:
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            server, _ = start_http_server(port, host, registry)
        except OSError as error:
            cause = str(error.strerror).lower()
            raise NetSentinelError(f"metrics on {host} port {port}: {cause}; choose another address") from None
        with server:
            try:
                yield
            finally:
                server.shutdown()
