"""Putting a sensor together. What is quickest to fail is opened first."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from netsentinel.delivery.service import Delivery
from netsentinel.live.daemon import Daemon
from netsentinel.live.detection import Detection
from netsentinel.live.folder import LogFolder
from netsentinel.live.source import LiveSource
from netsentinel.live.supervisor import Signals
from netsentinel.outputs.files import CONNECTIONS, EVE, NOTICES
from netsentinel.settings.configuration import Configuration
from netsentinel.settings.sensor import SensorSettings
from netsentinel.store import Store
from netsentinel.store.store import locate, within
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.locks import locked

LOCK, ROOM, ROOM_BYTES = "sensor.lock", "sensor.reserve", 1 << 18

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
        _without_second_writer(first, output)
        source = stack.enter_context(open_source(settings))
        with_connections = source.meters_packets and settings.conn_log
        folder = stack.enter_context(LogFolder(output, with_connections)) if output else None
        if not (state := state or (output and within(output))):
            state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="netsentinel-")))
            log.info("Nothing will be kept; to keep logs and what is learned, give -o DIR")
        stack.enter_context(_room_kept_in(locate(state).parent))
        store = stack.enter_context(Store(state, create=True))
        stack.enter_context(locked(store.folder / LOCK))
        delivery = stack.enter_context(Delivery(store.folder, first.settings))
        detection = Detection(first, lambda: _without_second_writer(configure(), output), store)
        daemon = Daemon(source, detection, store, folder, delivery)
        if settings.metrics:
            stack.enter_context(daemon.health.serving(*settings.metrics))
        source.rehearse()
        daemon.run(signals)


def open_source(settings: SensorSettings) -> LiveSource:
    """Each kind imports only its own kernels."""
    if settings.interfaces:
        from netsentinel.live.packets.tap import Tap

        return Tap(settings.interfaces, settings.filter, settings.ring_megabytes)
    if settings.socket:
        from netsentinel.live.logs.listener import Listener

        return Listener(settings.socket, datagrams=settings.socket_type == "unix_dgram")
    from netsentinel.live.logs.follow import Follow

    return Follow(settings.follow)


@contextmanager
def _room_kept_in(state: Path) -> Iterator[None]:
    """SQLite needs some room even to read. A stopped sensor holds on to it, and so can start on a full disk."""
    with suppress(OSError):
        (state / ROOM).unlink()
    try:
        yield
    finally:
        with suppress(OSError):
            (state / ROOM).write_bytes(os.urandom(ROOM_BYTES))  # zeros might be compressed


def _refuse_own_logs(settings: SensorSettings, output: Path | None) -> None:
    followed = [Path(os.path.realpath(path)) for path in settings.follow]
    folders = [path if os.path.isdir(path) else path.parent for path in followed]  # noqa: PTH112 (it never raises)
    if output and Path(os.path.realpath(output)) in folders:
        raise NetSentinelError(f"{output} holds the logs that are followed; write to another folder")


def _without_second_writer(configuration: Configuration, output: Path | None) -> Configuration:
    """An output would add each alert to a log of ours again, and a list of hosts would replace it."""
    settings = configuration.settings
    ours = {os.path.realpath(output / name) for name in (EVE, NOTICES, CONNECTIONS) if output}
    files = [each.file for each in settings.outputs.values()] + [settings.flagged.suricata, settings.flagged.zeek]
    for path in files:
        if path and os.path.realpath(path) in ours:
            raise NetSentinelError(f"{path} is one of the sensor's own logs; name another file in the settings")
    return configuration
