"""What one run hands to the next."""

from collections import Counter
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, NonNegativeInt, ValidationError

from netsentinel.capture.reader import CaptureReader
from netsentinel.flows.records import SLICE
from netsentinel.flows.source import Batch
from netsentinel.inputs.bookmarks import Bookmark
from netsentinel.inputs.marks import Mark
from netsentinel.logs.matching import Carried
from netsentinel.logs.reader import LogReader
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import HOUR

STEP_BACK = HOUR  # a log that ends this long before the last run did is not merely late
OVERLAP = 2 * SLICE  # of one capture's events with the next one's


class Clock(BaseModel):
    """Keeps the events' clock from stepping back between runs."""

    now: int = 0
    shift: int = 0  # from the input's time to the clock

    @property
    def due(self) -> int:
        """Where the last run ended, in the input's time."""
        return self.now - self.shift

    def begin(self, first: int, reader: CaptureReader | LogReader, noted: Counter[str]) -> None:
        """A late file keeps its pace, as does what follows a wild timestamp. At one instant it would be a flood."""
        if isinstance(reader, LogReader):
            since = first if reader.latest < self.due - STEP_BACK else reader.overdue.since()
        else:
            since = first if first < self.due - OVERLAP else None
        if since is not None:
            self.shift = self.now - since
            noted["steps back in time"] += 1

    def follow(self, batch: Batch, noted: Counter[str]) -> None:
        """What is late counts now."""
        events, names = batch.events, batch.names
        if self.shift or (len(events) and events["clock"][0] < self.now):
            clocks = events["clock"] + self.shift
            noted["late flows"] += int(np.count_nonzero(events["opens"] & (clocks < self.now)))
            events["clock"] = np.maximum(clocks, self.now)
        names["clock"] += self.shift
        if len(events):
            self.now = int(events["clock"][-1])


class Reached(BaseModel):
    format: Literal[1] = 1
    clock: Clock = Clock()
    headers: list[str] = []  # each once, since thousands of files share a few
    files: list[tuple[Mark, NonNegativeInt, str, NonNegativeInt, NonNegativeInt, int]] = []  # see `Bookmark`
    matching: Carried = Carried()

    @classmethod
    def load(cls, record: dict[str, Any]) -> "Reached":
        try:
            reached = cls.model_validate(record)
            reached.bookmarks()
        except (ValidationError, IndexError) as error:
            raise NetSentinelError("the record of what was read is damaged or from a newer version") from error
        return reached

    def bookmarks(self) -> list[Bookmark]:
        return [Bookmark(mark, end, tail, part, self.headers[n], size) for mark, end, tail, part, n, size in self.files]

    def set_bookmarks(self, bookmarks: list[Bookmark]) -> None:
        self.headers = list(dict.fromkeys(each.header for each in bookmarks))
        numbers = {header: number for number, header in enumerate(self.headers)}
        self.files = [(b.mark, b.end, b.tail, b.unfinished, numbers[b.header], b.size) for b in bookmarks]
