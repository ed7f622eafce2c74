"""When a model is refreshed. The count of records fixes it, so batch size cannot."""

from collections.abc import Iterator, Mapping

import numpy as np

from netsentinel.compiled import Array

FIRST, LONGEST = 250, 16_000  # the interval doubles from one to the other


class Schedule:
    def __init__(self, longest: int = LONGEST) -> None:
        self._longest = longest
        self._position = np.array([0, min(FIRST, longest)], np.int64)  # records seen, and when a refresh is due

    @property
    def seen(self) -> int:
        return int(self._position[0])

    def split(self, count: int) -> Iterator[tuple[slice, bool]]:
        """The next `count` records in runs, each with whether a refresh follows it."""
        done = 0
        while done < count:
            seen, due_at = self._position.tolist()
            length = min(count - done, due_at - seen)
            due = seen + length == due_at
            self._position[:] = seen + length, due_at + due * min(due_at, self._longest)
            yield slice(done, done + length), due
            done += length

    def state(self) -> dict[str, Array]:
        return {"schedule": self._position}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._position[:] = state["schedule"]
