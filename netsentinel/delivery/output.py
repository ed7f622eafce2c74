"""What every output does, and how it says that it failed."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from netsentinel.incidents.incident import Incident
from netsentinel.outputs import eve
from netsentinel.support import plugins
from netsentinel.support.errors import NetSentinelError


class Disabled(NetSentinelError):
    """Trying again is of no use."""


class Output(ABC):
    """Making one reads its secrets and certificates, and contacts nobody."""

    batch = 100  # the most alerts to a call

    @abstractmethod
    def send(self, alerts: Sequence[Incident]) -> dict[str, str]:
        """Return the keys of those that the receiver refused, each with the reason. It has all the others.

        Raise `NetSentinelError` if it may have none. No reason or message may hold a secret, or the receiver's own
        words, which could repeat one.
        """


def in_words(error: Exception) -> str:
    """Only our own messages are known to hold no secret."""
    return str(error) if isinstance(error, NetSentinelError) else plugins.origin(error)


def key(alert: Incident) -> str:
    """The same on every try. An incident keeps its id if it goes on to another behaviour, so that is not enough."""
    return f"{alert.id}-{alert.behaviour}"


def event(alert: Incident) -> dict[str, Any]:
    """With the sensor's name, where Suricata puts its own."""
    return eve.event(alert) | {"host": alert.sensor or socket.gethostname()}
