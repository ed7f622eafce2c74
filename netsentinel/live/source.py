"""What the daemon asks of a live source."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self

from netsentinel.flows.source import Batch, Intake

PATIENCE = 0.25  # seconds that a poll may wait for news


class LiveSource:
    """Making one opens what it reads, so that a mistake shows at once. It is read only after `start`."""

    meters_packets = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.intake = Intake(name)  # for what was skipped or odd; the pipeline counts the flows
        self.received = 0  # packets or lines
        self.dropped = 0  # those that were lost before they could be read
        self.troubles: dict[str, str] = {}  # what is wrong now, by what it is wrong with
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def evictions(self) -> int:
        return 0

    def rehearse(self) -> None:
        """Have its kernels compiled or loaded, so that the first input does not wait for them."""
        raise NotImplementedError

    def start(self, position: dict[str, Any], watermark: int = 0) -> None:
        """Carry on from an earlier `position()`. If that is empty or another kind's, from the pipeline's clock."""
        raise NotImplementedError

    def poll(self) -> Iterator[Batch]:
        """The next events, in clock order. It may wait for PATIENCE, and may give none."""
        raise NotImplementedError

    def flush(self) -> Iterator[Batch]:
        """What has been read and is being held back, though `position` counts it."""
        return iter(())

    def finish(self) -> Iterator[Batch]:
        """What would be lost by stopping now."""
        return self.flush()

    def position(self) -> dict[str, Any]:
        """How far reading has got, fit for JSON."""
        raise NotImplementedError

    def lag(self) -> float:
        """For how many seconds the oldest unread input has waited."""
        raise NotImplementedError

    def pulses(self) -> dict[str, int]:
        """Counts that rise while all is well, by what to say if one stops. What has a trouble already is left out."""
        raise NotImplementedError

    def skipped(self) -> Counter[str]:
        return +self.intake.skipped

    def oddities(self) -> Counter[str]:
        return +self.intake.noted
