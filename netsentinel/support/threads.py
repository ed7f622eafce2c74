"""Running a stage beside the others. Kernels release the GIL, so stages overlap on several cores."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
DEPTH = 1  # batches made ahead of each stage; more takes memory and gains no time


def ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, produced on another thread a little before they are wanted."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # it may be waiting for input


class Behind:
    """Makes calls in order on another thread, while the caller goes on."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def call(self, function: Callable[[Item], None], item: Item) -> None:
        self._pending.append(self._pool.submit(function, item))
        self.wait(leave=DEPTH)

    def wait(self, leave: int = 0) -> None:
        """Raises what a call raised."""
        while len(self._pending) > leave:
            self._pending.popleft().result()
