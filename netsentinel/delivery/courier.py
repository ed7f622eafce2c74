"""Emptying one output's outbox.

An alert leaves the outbox only when the receiver has it. No alert can hold up the others: one that was part of a
failure goes to the back of the line, and after a failure they go one at a time until the receiver takes them again.
"""

import heapq
import logging
import random
import time
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from netsentinel.delivery.catalogue import make_output
from netsentinel.delivery.output import Disabled, Output, in_words, key
from netsentinel.incidents.incident import Incident
from netsentinel.settings.outputs import OutputSettings
from netsentinel.store import Store
from netsentinel.store.outbox import Outbox
from netsentinel.support.words import counted

MAX_PAUSE, MAX_SET_ASIDE = 30, 600  # seconds: for a receiver that fails, and for an alert that it refuses

log = logging.getLogger("netsentinel")


class Waiting(NamedTuple):
    """The least goes first."""

    due: float
    failures: int
    number: int


def _back_off(failures: int, most: float) -> float:
    return min(2 ** min(failures - 1, 16), most) * random.uniform(0.5, 1)


class Courier:
    def __init__(
        self, store: Store, name: str, settings: OutputSettings, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._name, self._settings, self._clock = name, settings, clock
        self._outbox = Outbox(store, name)
        self._output: Output | None = None
        self._line: list[Waiting] = []  # a heap
        self._newest = 0
        self._refused: dict[int, str] = {}
        self._done: list[int] = []  # the store has yet to hear of these two
        self._failed: list[int] = []
        self._failure: str | None = None
        self._failures, self._batch = 0, Output.batch
        self.paused_until = -inf
        self.sent = 0

    @property
    def trouble(self) -> str | None:
        return self._failure or next(iter(self._refused.values()), None)

    @property
    def waiting(self) -> int:
        return len(self._line)

    def step(self) -> bool:
        """Send one batch, if any is due. Returns whether there may be more to do at once."""
        self._record()
        self._take_news()
        if self._clock() < self.paused_until:
            return False
        batch: list[Waiting] = []
        try:
            self._output = self._output or make_output(self._settings)
            most = min(self._batch, self._output.batch)
            while self._line and self._line[0].due <= self._clock() and len(batch) < most:
                batch.append(heapq.heappop(self._line))
            if batch:
                self._send(self._output, batch)
            elif not self._line:
                self._failure = None
        except Exception as error:
            self._fail(batch, error)
        self._record()
        return bool(batch) and not self._failure

    def close(self) -> None:
        self._output = None

    def _record(self) -> None:
        """While the store cannot be written this raises, and nothing is sent over and over."""
        if self._done or self._failed:
            self._outbox.settle(self._done, self._failed)
            self._done, self._failed = [], []

    def _take_news(self) -> None:
        for number, failures in self._outbox.after(self._newest):
            heapq.heappush(self._line, Waiting(-inf, failures, number))
            self._newest = number

    def _send(self, output: Output, batch: Sequence[Waiting]) -> None:
        alerts: dict[int, Incident] = {}
        for each in batch:
            if alert := self._outbox.incident(each.number):
                alerts[each.number] = alert
        reasons = output.send(list(alerts.values())) if alerts else {}
        refused = {number: reasons[key(alert)] for number, alert in alerts.items() if key(alert) in reasons}
        self._done, self._failed = [each.number for each in batch if each.number not in refused], list(refused)
        for _, failures, number in batch:
            if number in refused:
                self._refused[number] = f"{refused[number]} to alert {alerts[number].id}"
                due = self._clock() + _back_off(failures + 1, MAX_SET_ASIDE)
                heapq.heappush(self._line, Waiting(due, failures + 1, number))
            else:
                self._refused.pop(number, None)
        if gone := len(batch) - len(alerts):
            log.warning("Warning: output %s: %s left the store unsent", self._name, counted(gone, "alert"))
        self.sent += len(alerts) - len(refused)
        self._failure, self._failures, self._batch = None, 0, min(2 * self._batch, Output.batch)

    def _fail(self, batch: Sequence[Waiting], error: Exception) -> None:
        """The output will be made anew, in case a secret or a certificate has been replaced."""
        self._failure = in_words(error)
        self._output, self._failures, self._batch = None, self._failures + 1, 1
        pause = inf if isinstance(error, Disabled) else _back_off(self._failures, MAX_PAUSE)
        self.paused_until = self._clock() + pause
        for each in batch:
            heapq.heappush(self._line, each._replace(due=self._clock()))
        self._failed = [each.number for each in batch]
