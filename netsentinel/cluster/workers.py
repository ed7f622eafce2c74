"""Taking the items of a generator that runs elsewhere, so that the death of its worker does not show."""

import logging
import os
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from typing import Any, Self, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError

from netsentinel.cluster.relay import Parcel, Relay
from netsentinel.support.errors import NetSentinelError, printable

Item = TypeVar("Item")
LIVES = 4  # for one generator: one that keeps killing its worker is the cause, not the victim
IN_FLIGHT = 2  # parcels
PATIENCE = 60  # seconds without any worker

RemoteRelay = ray.remote(Relay)


class Crew:
    """What the workers of one process share."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.running: set[Worker] = set()
        self._said: set[str] = set()

    def warn_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            logging.getLogger(__name__).warning(printable(warning))


class Worker:
    """A process that runs one generator at a time, holding at most `room` bytes of it. `placing` are Ray's options."""

    def __init__(self, crew: Crew, room: int, **placing: Any) -> None:
        self._crew, self._room, self._placing = crew, room, placing
        self._actor: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()

    def _dismiss(self) -> None:
        """The next generator gets a new process."""
        if self._actor is not None:
            ray.kill(self._actor)
        self._actor = None
        self._crew.running.discard(self)

    def stream(
        self, make: Callable[[], Iterable[Item]], about: str, before_retry: Callable[[], None]
    ) -> Generator[Item, None, None]:
        """It begins at once, in place of any other. `make` must give the same items when it is run again."""
        return self._items(make, self._begin(make, 0), about, before_retry)

    def _begin(self, make: Callable[[], Iterable[Any]], skip: int) -> Any:
        if self._actor is None:
            self._actor = RemoteRelay.options(**self._placing).remote(os.getcwd())  # noqa: PTH109
        return self._actor.begin.remote(make, skip, self._room)

    def _items(
        self, make: Callable[[], Iterable[Item]], begun: Any, about: str, before_retry: Callable[[], None]
    ) -> Generator[Item, None, None]:
        taken = deaths = 0
        while True:
            try:
                for parcel in self._parcels(begun):
                    for item in parcel.items:
                        taken += 1
                        yield pickle.loads(item.data)
                return
            except RayError as error:
                if (deaths := deaths + 1) == LIVES:
                    raise NetSentinelError(
                        f"{about}: its worker died {LIVES} times, perhaps for want of memory; see Ray's logs"
                    ) from error
                before_retry()
                self._crew.warn_once(f"a worker was lost, so {about} is being read again")
                self._dismiss()
                begun = self._begin(make, taken)

    def _parcels(self, begun: Any) -> Generator[Parcel, None, None]:
        self._wait_for(begun)
        self._crew.running.add(self)
        coming = deque[Any]()
        while True:
            coming.extend(self._actor.take.remote() for _ in range(IN_FLIGHT - len(coming)))
            parcel: Parcel = self._wait_for(coming.popleft())
            for warning in parcel.warnings:
                self._crew.warn_once(warning)
            yield parcel
            if parcel.failure:
                raise NetSentinelError(parcel.failure)
            if parcel.is_last:
                return

    def _wait_for(self, reference: Any) -> Any:
        """While any worker runs, the others can wait for its core."""
        idle_since = time.monotonic()
        while not self._crew.stopped.is_set():
            with suppress(GetTimeoutError):
                return ray.get(reference, timeout=0.5)
            if self._crew.running:
                idle_since = time.monotonic()
            elif time.monotonic() - idle_since > PATIENCE:
                raise NetSentinelError(f"the cluster has had no free CPU for {PATIENCE} s; see `ray status`")
        raise NetSentinelError("the run was stopped")
