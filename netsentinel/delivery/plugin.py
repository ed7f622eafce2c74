"""An output from another package."""

import inspect
from asyncio import CancelledError
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from netsentinel.delivery.output import Disabled, Output, event
from netsentinel.incidents.incident import Incident
from netsentinel.settings.outputs import OutputSettings
from netsentinel.support import plugins
from netsentinel.support.errors import NetSentinelError


class Plugin(Output):
    """Its class is made with the `options`, and its `send` takes one EVE event."""

    batch = 1

    def __init__(self, settings: OutputSettings) -> None:
        self._name = str(settings.plugin)
        with self._guard():
            self._theirs = plugins.load(plugins.OUTPUTS, self._name)(**settings.options)
            is_async = inspect.iscoroutinefunction(self._theirs.send)
        if is_async:  # calling it would send nothing, and look like success
            raise Disabled(f"the plugin {self._name} is disabled, as its send is async")

    def send(self, alerts: Sequence[Incident]) -> dict[str, str]:
        with self._guard():
            answer = self._theirs.send(event(*alerts))
        if answer is False:
            raise NetSentinelError(f"the plugin {self._name} returned False")
        return {}

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # its receiver is down
            raise NetSentinelError(f"the plugin {self._name} raised {plugins.origin(error)}") from None
        except (*plugins.FAILURES, CancelledError) as error:
            raise Disabled(f"the plugin {self._name} raised {plugins.origin(error)}, and is disabled") from None
