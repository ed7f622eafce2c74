"""The daemon's loop: batches from a live source into the pipeline, and the chores between them."""

import ctypes
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from netsentinel.compiled import Array
from netsentinel.delivery.service import Delivery
from netsentinel.flows.source import Batch
from netsentinel.live.detection import Detection
from netsentinel.live.folder import LogFolder
from netsentinel.live.health import Health, Vitals
from netsentinel.live.reporter import Reporter
from netsentinel.live.source import LiveSource
from netsentinel.live.supervisor import Signals, notify
from netsentinel.live.troubles import Troubles
from netsentinel.store import Store
from netsentinel.support.errors import NetSentinelError, explaining_os_errors, printable
from netsentinel.support.threads import Behind
from netsentinel.support.times import SECOND

TICK, TIDYING, UPDATING, PRUNING = 1, 5, 5, 600  # seconds
LEISURE, MAX_DELAY = 10, 20  # times as long as a chore took, and times its period

log = logging.getLogger("netsentinel")


@dataclass
class Chore:
    """One that takes long is done less often, so that it leaves most of the time to the traffic."""

    do: Callable[[], None]
    period: Callable[[], float]
    done: float
    took: float = 0

    def do_if_due(self) -> None:
        began, period = time.monotonic(), self.period()
        if began >= self.done + max(period, min(LEISURE * self.took, MAX_DELAY * period)):
            self.do()
            self.done = time.monotonic()
            self.took = self.done - began


class Daemon:
    def __init__(
        self, source: LiveSource, detection: Detection, store: Store, folder: LogFolder | None, delivery: Delivery
    ) -> None:
        self._source, self._detection, self._store, self._folder = source, detection, store, folder
        self._delivery, self._troubles = delivery, Troubles()
        self._reporter = Reporter(store, folder, self._troubles)
        self._behind = Behind()
        self._is_saved, self._saved_at = True, 0.0
        self._wall = time.time()  # as of the last pruning
        self.health = Health(self._vitals(), self._troubles)

    def run(self, signals: Signals) -> None:
        now, signals.is_starting = time.monotonic(), False
        chores = [
            Chore(self._tick, lambda: TICK, now - TICK),
            Chore(self._report, lambda: UPDATING, now),
            Chore(self._tidy, lambda: TIDYING, now - TIDYING),
            Chore(self._prune, lambda: PRUNING, now - PRUNING + TIDYING),
            Chore(self._checkpoint, lambda: self._detection.settings.checkpoint_every / SECOND, now),
        ]
        with self._behind:
            self._source.start(self._detection.position, self._detection.pipeline.scorer.context.watermark)
            if not self._detection.position:  # or a crash would forget when reading began
                self._checkpoint(always=True)
            log.info("Watching %s", printable(self._source.name))
            self._be_ready()
            while not signals.stop:
                self._take(self._source.poll())
                if signals.reload:
                    signals.reload = False
                    self._reload()
                for chore in chores:
                    chore.do_if_due()
            self._stop()

    def _take(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            if batch.connections is not None and len(batch.connections):
                self._behind.call(self._log_connections, batch.connections)
            if len(batch.events) or len(batch.names):
                self._is_saved = False
                if scored := self._detection.pipeline.feed(batch):
                    self._source.intake.count(scored.flows)
                    self._report(grown=False)

    def _log_connections(self, connections: Array) -> None:
        if self._folder:
            with self._troubles.surviving("conn.log", "conn.log is missing rows"):
                self._folder.add_connections(connections)

    def _report(self, grown: bool = True) -> None:
        self._reporter.report(self._detection.pipeline.news(grown=grown), self._detection.quiet_times)

    def _tick(self) -> None:
        self._detection.heed_labels()
        if dismissed := self._reporter.take_dismissed():
            self._detection.pipeline.tracker.retire(dismissed)
        self._troubles.set_all("source", self._source.troubles)
        self._troubles.set_all("delivery", self._delivery.troubles)
        self.health.update(self._vitals())
        self.health.listen(self._source.pulses(), self._detection.settings.max_silence)
        notify(watchdog=1, status=self.health.status())

    def _tidy(self) -> None:
        if self._folder:
            self._behind.wait()
            with self._troubles.surviving("tidying", "logs are not being rotated"):
                self._folder.tidy(self._detection.settings.keep, min(self._wall + PRUNING, time.time()))

    def _prune(self) -> None:
        """Age is by the records and the wall clock both, and a leap of the wall clock is believed only if it lasts."""
        wall, self._wall = min(self._wall + PRUNING, time.time()), time.time()
        if (latest := self._source.intake.last) is None:
            return
        before = min(latest, int(wall * SECOND)) - self._detection.settings.keep.incidents
        with self._troubles.surviving("pruning", "old incidents are not being deleted"):
            self._detection.prune(before)

    def _checkpoint(self, always: bool = False) -> None:
        self._take(self._source.flush())
        self._report()
        if always:
            self._is_saved = False
        if self._reporter.is_settled and not self._is_saved:  # or a crash would lose incidents that are over
            with self._troubles.surviving("checkpoint", "a restart would go back to the last checkpoint"):
                self._detection.save(self._source.position())
                self._is_saved, self._saved_at = True, time.time()

    def _reload(self) -> None:
        notify(reloading=1, monotonic_usec=time.monotonic_ns() // 1000)
        self._report()
        if self._folder:
            self._behind.wait()
            with self._troubles.surviving("reopening", "logs could not be reopened"):
                self._folder.reopen()
        self._troubles.set("reload", None)  # so that a second failure is told again
        outcome = "the earlier rules and settings stay in force"
        try:
            with explaining_os_errors():
                stale = self._detection.reload()
                outcome = "the new rules are in force, but the earlier outputs stay until the next reload"
                self._delivery.reload(self._detection.configuration.settings)
        except NetSentinelError as error:
            self._troubles.set("reload", f"{' | '.join(str(error).splitlines())}; {outcome}")
        else:
            log.info(
                "Reloaded the rules and settings%s", f"; {', '.join(stale)} will change on restart" if stale else ""
            )
        self._be_ready()

    def _be_ready(self) -> None:
        """Starting and reloading each leave a pipeline behind, whose memory glibc would otherwise keep."""
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
        notify(ready=1, status=self.health.status())

    def _stop(self) -> None:
        notify(stopping=1)
        self._take(self._source.finish())
        self._behind.wait()
        self._checkpoint(always=True)
        self._prune()
        log.info("Stopped after %s", self._vitals())

    def _vitals(self) -> Vitals:
        source, detection = self._source, self._detection
        noted = source.oddities() + detection.oddities()
        noted["incidents or alerts lost while they could not be written"] = self._reporter.lost
        return Vitals(
            unit="packet" if source.meters_packets else "line",
            received=source.received,
            dropped=source.dropped,
            flows=source.intake.flows,
            evictions=source.evictions + detection.evictions,
            alerts=self._reporter.raised,
            labels=detection.labels,
            lag=source.lag(),
            checkpoint=self._saved_at,
            skipped=source.skipped(),
            noted=+noted,
        )
