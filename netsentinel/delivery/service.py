"""Delivery for a sensor: a thread for each output, so that none waits for another and capture waits for none."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import Protocol, Self

from netsentinel.delivery import patience
from netsentinel.delivery.courier import Courier
from netsentinel.delivery.flagged import Lists
from netsentinel.delivery.output import in_words
from netsentinel.settings.model import Settings
from netsentinel.store import Store
from netsentinel.store.outbox import Outbox
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.words import counted

POLL, PARTING = 0.25, 3  # seconds: between looks at the store, and for the last alerts at a stop
FLAGGED = "flagged hosts"

log = logging.getLogger("netsentinel")


class Job(Protocol):
    @property
    def trouble(self) -> str | None: ...

    def step(self) -> bool:
        """Returns whether there may be more to do at once."""

    def close(self) -> None: ...


class Worker(threading.Thread):
    """It waits for the worker that it replaces, unless that is stuck, so that the two do not send the same alert."""

    def __init__(self, name: str, state: Path, make: Callable[[Store], Job], earlier: "Worker | None") -> None:
        super().__init__(name=name, daemon=True)
        self._state, self._make, self._earlier = state, make, earlier
        self._ending, self._deadline = threading.Event(), inf
        self._trouble: str | None = earlier.trouble if earlier else None
        self._busy_since = inf

    @property
    def trouble(self) -> str | None:
        return "it is stuck, until a restart or reload" if self._is_stuck else self._trouble

    @property
    def _is_stuck(self) -> bool:
        return time.monotonic() - self._busy_since > patience.STUCK

    def end(self, deadline: float) -> None:
        self._deadline = min(deadline, self._deadline)
        self._ending.set()

    def run(self) -> None:
        while self._earlier and self._earlier.is_alive() and not self._earlier._is_stuck:
            self._earlier.join(POLL)
        self._earlier = job = None
        with ExitStack() as stack:
            while time.monotonic() < self._deadline:
                is_last, more = self._ending.is_set(), False
                self._busy_since = time.monotonic()
                try:
                    job = job or self._make(stack.enter_context(Store(self._state)))
                    more, self._trouble = job.step(), job.trouble
                except Exception as error:  # such as a full disk; a thread that died would say nothing
                    self._trouble = in_words(error)
                self._busy_since = inf
                if not more:
                    if is_last:
                        break
                    self._ending.wait(POLL)
            if job:
                job.close()


class Delivery:
    """Enter it before any alert is raised, and leave it after the last. What is unsent waits for the next start."""

    def __init__(self, state: Path, settings: Settings) -> None:
        self._state, self._settings = state, settings
        self._workers: dict[str, Worker] = {}
        self._current: list[str] = []

    def __enter__(self) -> Self:
        self.reload(self._settings)
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + PARTING
        for worker in self._workers.values():
            worker.end(deadline)
        for worker in self._workers.values():
            worker.join(max(deadline - time.monotonic(), 0))
        self._tell_of_unsent(self._settings.outputs, "the sensor has stopped")

    @property
    def troubles(self) -> dict[str, str]:
        """What is wrong now, by output."""
        found = {name: self._workers[name].trouble for name in self._current}
        so = dict.fromkeys(found, "alerts wait in the store") | {FLAGGED: "the list is not up to date"}
        return {name: f"{name}: {trouble}; {so[name]}" for name, trouble in found.items() if trouble}

    def reload(self, settings: Settings) -> None:
        """Begin again with these settings, without waiting for any receiver."""
        jobs: dict[str, Callable[[Store], Job]] = {}
        with Store(self._state) as store:
            for name, output in settings.outputs.items():
                Outbox(store, name).open()
                jobs[f"output {name}"] = partial(Courier, name=name, settings=output)
        if settings.flagged.suricata or settings.flagged.zeek:
            jobs[FLAGGED] = partial(Lists, settings=settings)
        for worker in self._workers.values():
            worker.end(time.monotonic())
        for name, make in jobs.items():
            self._workers[name] = Worker(name, self._state, make, self._workers.get(name))
            self._workers[name].start()
        self._tell_of_unsent(self._settings.outputs.keys() - settings.outputs.keys(), "it has left the settings")
        self._settings, self._current = settings, list(jobs)

    def _tell_of_unsent(self, names: Iterable[str], why: str) -> None:
        with suppress(NetSentinelError), Store(self._state) as store:
            for name in sorted(names):
                if waiting := len(Outbox(store, name).after(0)):
                    log.warning("Warning: output %s lacks %s, and %s", name, counted(waiting, "alert"), why)
