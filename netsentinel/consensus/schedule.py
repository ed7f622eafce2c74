"""When a model is refreshed. The count of records fixes it, so batch size cannot."""

from collections.abc import Iterator

FIRST, LONGEST = 250, 16_000  # the interval doubles from one to the other


class Schedule:
    def __init__(self) -> None:
        self.seen = 0
        self._next = FIRST

    def split(self, count: int) -> Iterator[tuple[slice, bool]]:
        """The next `count` records in runs, each with whether a refresh follows it."""
        done = 0
        while done < count:
            length = min(count - done, self._next - self.seen)
            self.seen += length
            due = self.seen == self._next
            if due:
                self._next += min(self._next, LONGEST)
            yield slice(done, done + length), due
            done += length
