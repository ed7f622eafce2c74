"""What runs on a worker: a generator, some way ahead of whoever takes its items."""

import logging
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.jit import on_first_compile
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.plugins import origin

PARCEL = 4 << 20  # bytes that are handed over at once, unless one item is larger
COMPILING = "A worker is compiling for its machine, which takes about a minute and happens only once."


class Parcel(NamedTuple):
    items: list[Array]  # pickled
    warnings: list[str]
    is_last: bool
    failure: str | None


class Relay(logging.Handler):
    """Items wait in this process's memory. In Ray's object store they would be spilled to disk."""

    def __init__(self, folder: str) -> None:
        super().__init__(logging.WARNING)
        with suppress(OSError):  # relative paths then fail, and say so
            os.chdir(folder)
        logging.getLogger("netsentinel").addHandler(self)
        self._changed = threading.Condition()
        self._warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        with self._changed:
            self._warnings.append(record.getMessage())

    def begin(self, make: Callable[[], Iterable[Any]], skip: int, room: int) -> None:
        """It passes over `skip` items, and pauses while `room` bytes wait. Any earlier generator must have ended."""
        self._items, self._held, self._ended, self._failure = deque[Array](), 0, False, ""
        threading.Thread(target=self._produce, args=(make, skip, room), daemon=True).start()

    def take(self) -> Parcel:
        """Perhaps an empty one, so that a warning does not wait for an item."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._ended, timeout=1)
            items, enough = [], self._held - PARCEL
            while self._items and self._held > enough:
                items.append(self._items.popleft())
                self._held -= len(items[-1])
            warnings, self._warnings = self._warnings, []
            self._changed.notify_all()
            is_last = self._ended and not self._items
            return Parcel(items, warnings, is_last, self._failure if is_last else None)

    def _produce(self, make: Callable[[], Iterable[Any]], skip: int, room: int) -> None:
        try:
            with explaining_os_errors(), on_first_compile(lambda: logging.getLogger(__name__).warning(COMPILING)):
                for item in islice(make(), skip, None):
                    self._hold(np.frombuffer(pickle.dumps(item, pickle.HIGHEST_PROTOCOL), np.uint8), room)
        except NetSentinelError as error:
            self._failure = str(error)
        except BaseException as error:
            self._failure = f"a worker failed with {origin(error)}"
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _hold(self, item: Array, room: int) -> None:
        with self._changed:
            self._items.append(item)
            self._held += len(item)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._held < room)
