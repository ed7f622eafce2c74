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
DELAY = 0.25  # seconds that a parcel may take to fill; a call for each item would cost more than the work
COMPILING = "a worker is compiling code for its machine, which takes about a minute and is kept for later runs"


class Parcel(NamedTuple):
    items: list[Array]  # pickled
    warnings: list[str]
    is_last: bool
    failure: str | None


class Relay(logging.Handler):
    """It runs one generator at a time, and passes on what is logged meanwhile."""

    def __init__(self, folder: str) -> None:
        super().__init__(logging.WARNING)
        with suppress(OSError):  # relative paths then fail, and say so
            os.chdir(folder)
        self._warnings = deque[str]()
        self._backlog = Backlog(0)
        logging.getLogger("netsentinel").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(record.getMessage())

    def begin(self, make: Callable[[], Iterable[Any]], skip: int, room: int) -> None:
        """In place of any earlier generator. The first `skip` items are passed over."""
        self._backlog.end()
        self._backlog = Backlog(room)
        threading.Thread(target=_produce, args=(make, skip, self._backlog), daemon=True).start()

    def take(self) -> Parcel:
        items, is_last = self._backlog.take()
        warnings = [self._warnings.popleft() for _ in range(len(self._warnings))]
        return Parcel(items, warnings, is_last, self._backlog.failure if is_last else None)


class Backlog:
    """Up to `room` bytes of items. They wait in this process, since Ray's object store would spill them to disk."""

    def __init__(self, room: int) -> None:
        self._items, self._held, self._room = deque[Array](), 0, room
        self._changed, self._ended = threading.Condition(), False
        self.failure: str | None = None

    def put(self, item: Array) -> bool:
        """Wait until there is room for more, and return whether more is wanted."""
        with self._changed:
            self._items.append(item)
            self._held += len(item)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._held < self._room or self._ended)
            return not self._ended

    def take(self) -> tuple[list[Array], bool]:
        """Some items, and whether they are the last. There may be none."""
        with self._changed:
            self._changed.wait_for(lambda: self._held >= min(PARCEL, self._room) or self._ended, timeout=DELAY)
            items, enough = [], self._held - PARCEL
            while self._items and self._held > enough:
                items.append(self._items.popleft())
                self._held -= len(items[-1])
            self._changed.notify_all()
            return items, self._ended and not self._items

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()


def _produce(make: Callable[[], Iterable[Any]], skip: int, backlog: Backlog) -> None:
    try:
        with explaining_os_errors(), on_first_compile(lambda: logging.getLogger(__name__).warning(COMPILING)):
            for item in islice(make(), skip, None):
                if not backlog.put(np.frombuffer(pickle.dumps(item, pickle.HIGHEST_PROTOCOL), np.uint8)):
                    break
    except NetSentinelError as error:
        backlog.failure = str(error)
    except BaseException as error:
        backlog.failure = f"a worker failed with {origin(error)}"
    backlog.end()
