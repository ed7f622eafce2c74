"""Giving up on an output that never answers, as a plugin may not."""

import queue
import threading
from collections.abc import Iterator
from typing import TypeVar

from netsentinel.support.errors import NetSentinelError

Item = TypeVar("Item")
STUCK = 120  # seconds; longer than any output of our own waits


class Stuck(NetSentinelError):
    pass


def unless_stuck(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, made on a thread that can be left behind. A pool's thread would hold up the exit."""
    made: queue.SimpleQueue[Item | Exception] = queue.SimpleQueue()
    abandoned = threading.Event()

    def make() -> None:
        try:
            while not abandoned.is_set():
                made.put(next(items))
        except Exception as ending:
            made.put(ending)

    threading.Thread(target=make, daemon=True).start()
    try:
        while not isinstance(item := made.get(timeout=STUCK), Exception):
            yield item
    except queue.Empty:
        raise Stuck(f"it gave no answer in {STUCK} s") from None
    finally:
        abandoned.set()
    if not isinstance(item, StopIteration):
        raise item
