"""The part of the settings that only `run` reads. Times are in microseconds."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field

from netsentinel.documents.model import Model, listed
from netsentinel.support.times import DAY, END_OF_TIME, MINUTE, period

LOOPBACK = "127.0.0.1"


def _period(text: Any) -> int:
    if not (length := period(text, END_OF_TIME)):
        raise ValueError("write a time such as 30s, 5m, 12h or 90d")
    return length


def address(text: Any) -> tuple[str, int]:
    """
    >>> address(9478), address("[::1]:9478")
    (('127.0.0.1', 9478), ('::1', 9478))
    """
    host, _, port = str(text).rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 65_536):
        raise ValueError("write a port, or an address and a port, such as 9478 or 192.0.2.1:9478")
    return host.strip("[]") or LOOPBACK, int(port)


Period: TypeAlias = Annotated[int, BeforeValidator(_period)]


class Keep(Model):
    incidents: Period = 90 * DAY
    logs: Period | None = 14 * DAY  # None leaves rotating and deleting them to another program
    log_gigabytes: float = Field(default=10, gt=0)


class SensorSettings(Model):
    interfaces: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    follow: Annotated[tuple[Path, ...], BeforeValidator(listed)] = ()
    socket: Path | None = None
    socket_type: Literal["unix_stream", "unix_dgram"] = "unix_stream"
    filter: str | None = None
    ring_megabytes: int = Field(default=64, ge=4)
    conn_log: bool = True
    metrics: Annotated[tuple[str, int], BeforeValidator(address)] | None = None
    max_silence: Period | None = 5 * MINUTE
    checkpoint_every: Period = 5 * MINUTE
    keep: Keep = Field(default_factory=Keep)

    def with_paths(self, place: Callable[[Path], Path]) -> Self:
        paths = {"follow": tuple(map(place, self.follow)), "socket": self.socket and place(self.socket)}
        return self.model_copy(update=paths)
