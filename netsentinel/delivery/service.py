"""Delivery for a sensor: a thread for each output, so that none waits for another and capture waits for none."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Protocol, Self

from netsentinel.delivery.courier import Courier
from netsentinel.delivery.flagged import Lists
from netsentinel.errors import NetSentinelError
from netsentinel.settings import Settings
from netsentinel.store import Store
from netsentinel.store.outbox import Outbox

POLL, PARTING = 0.25, 3  # seconds: between looks at the store, and for the last alerts at a stop
FLAGGED = "flagged hosts"


class Job(Protocol):
    @property
    def trouble(self) -> str | None: ...

    def step(self) -> bool:
        """Returns whether there may be more to do at once."""

    def close(self) -> None: ...


class Worker(threading.Thread):
    """It waits for the worker that it replaces, so that the two never send the same alert."""

    def __init__(self, name: str, state: Path, make: Callable[[Store], Job], earlier: "Worker | None") -> None:
        super().__init__(name=name, daemon=True)
        self._state, self._make, self._earlier = state, make, earlier
        self._ending, self._deadline = threading.Event(), float("inf")
        self.trouble: str | None = earlier.trouble if earlier else None

    def end(self, deadline: float) -> None:
        self._deadline = min(deadline, self._deadline)
        self._ending.set()

    def run(self) -> None:
        if self._earlier:
            self._earlier.join()
            self._earlier = None
        job = None
        with ExitStack() as stack:
            while time.monotonic() < self._deadline:
                is_last, more = self._ending.is_set(), False
                try:
                    job = job or self._make(stack.enter_context(Store(self._state)))
                    more, self.trouble = job.step(), job.trouble
                except NetSentinelError as error:  # of the store itself, such as a full disk
                    self.trouble = str(error)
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
        self._current = list(jobs)
