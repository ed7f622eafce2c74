"""Putting a sensor together. What is quickest to fail is opened first."""

import logging
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from netsentinel.configuration import Configuration
from netsentinel.delivery.service import Delivery
from netsentinel.errors import NetSentinelError, explaining_os_errors
from netsentinel.live.daemon import Daemon
from netsentinel.live.detection import Detection
from netsentinel.live.folder import LogFolder
from netsentinel.live.lock import locked
from netsentinel.live.settings import SensorSettings
from netsentinel.live.signals import Signals
from netsentinel.live.source import LiveSource
from netsentinel.store import Store
from netsentinel.store.store import IN_RESULTS

LOCK = "sensor.lock"

log = logging.getLogger("netsentinel")


def run(
    first: Configuration,
    configure: Callable[[], Configuration],
    output: Path | None,
    state: Path | None,
    signals: Signals,
) -> None:
    """Until a signal says to stop. `configure` reads the settings and rules again."""
    with explaining_os_errors(), ExitStack() as stack:
        settings = first.settings.sensor
        _refuse_own_logs(settings, output)
        source = stack.enter_context(open_source(settings))
        with_connections = source.meters_packets and settings.conn_log
        folder = stack.enter_context(LogFolder(output, with_connections)) if output else None
        if not (state := state or (output and output / IN_RESULTS)):
            state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="netsentinel-")))
            log.info("Nothing will be kept; to keep logs and what is learned, give -o DIR")
        store = stack.enter_context(Store(state, create=True))
        stack.enter_context(locked(store.folder / LOCK))
        delivery = stack.enter_context(Delivery(store.folder, first.settings))
        daemon = Daemon(source, Detection(first, configure, store), store, folder, delivery)
        if settings.metrics:
            stack.enter_context(daemon.health.serving(*settings.metrics))
        source.rehearse()
        daemon.run(signals)


def open_source(settings: SensorSettings) -> LiveSource:
    """Each kind imports only its own kernels."""
    if settings.interfaces:
        from netsentinel.live.tap import Tap

        return Tap(settings.interfaces, settings.filter, settings.ring_megabytes)
    if settings.socket:
        from netsentinel.live.listener import Listener

        return Listener(settings.socket, datagrams=settings.socket_type == "unix_dgram")
    from netsentinel.live.follow import Follow

    return Follow(settings.follow)


def _refuse_own_logs(settings: SensorSettings, output: Path | None) -> None:
    if output and any(output.resolve() in (path.resolve(), path.parent.resolve()) for path in settings.follow):
        raise NetSentinelError(f"{output} holds the logs that are followed; write to another folder")
