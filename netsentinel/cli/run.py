"""`netsentinel run`."""

import contextlib
import logging
import os
import sys
from pathlib import Path
from typing import Any

import click

from netsentinel.cli.common import INPUT, configuration_options, importing, working

SOURCES = {"interfaces": (), "follow": (), "socket": None}
ONE_SOURCE = "give one kind of source: -i, --follow or --socket"


@click.command()
@click.option("-i", "--interface", "interfaces", metavar="IFACE", multiple=True, help="Capture here. May be repeated.")
@click.option(
    "--follow", metavar="PATH", type=INPUT, multiple=True, help="A Zeek or EVE log, or their folder. May be repeated."
)
@click.option("--socket", metavar="PATH", type=Path, help="Listen on this Unix socket for Suricata's EVE.")
@click.option("-o", "--output", metavar="DIR", type=Path, help="Write eve.json, notice.log and conn.log here.")
@click.option("--state", metavar="DIR", type=Path, help="Incidents, labels and what is learned. [default: DIR/state]")
@click.option("--filter", metavar="BPF", help="Capture only the packets that match, as in tcpdump.")
@click.option("--metrics", metavar="[HOST:]PORT", help="Serve Prometheus metrics, on loopback unless HOST is given.")
@configuration_options
def run(output: Path | None, state: Path | None, config: Path | None, rules: Path | None, **options: Any) -> None:
    """Watch a tap or live logs, and alert within seconds.

    The source may also be named in the settings. SIGHUP reloads rules and settings and reopens the logs. SIGTERM or
    Ctrl-C saves what was learned and exits with status 0.
    """
    if sys.platform != "linux":
        raise click.ClickException("the sensor needs Linux; `netsentinel analyze` runs anywhere")
    given = {name: value for name, value in options.items() if value}
    if not (config or given.keys() & SOURCES):
        raise click.UsageError(ONE_SOURCE)
    from netsentinel.live.supervisor import Signals

    with Signals() as signals:
        with importing():
            from netsentinel.live import sensor
            from netsentinel.settings.configuration import Configuration, configure
            from netsentinel.settings.sensor import address

        if "metrics" in given:
            try:
                given["metrics"] = address(given["metrics"])
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint="--metrics") from None

        def with_options() -> Configuration:
            read = configure(config, rules)
            chosen = read.settings.sensor.model_copy(update=SOURCES | given if given.keys() & SOURCES else given)
            return read._replace(settings=read.settings.model_copy(update={"sensor": chosen}))

        _log_to_console()
        with working():
            chosen = (first := with_options()).settings.sensor
            if sum(bool(getattr(chosen, name)) for name in SOURCES) != 1:
                raise click.UsageError(ONE_SOURCE)
            if "filter" in given and not chosen.interfaces:
                raise click.UsageError("--filter needs -i")
            sensor.run(first, with_options, output, state, signals)


class _JournalFormatter(logging.Formatter):
    """journald reads a line's priority from its start."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{4 if record.levelno >= logging.WARNING else 6}>{super().format(record)}"


def _is_journal(descriptor: int) -> bool:
    """A desktop's terminals inherit the variable, so systemd.exec(5) says to compare it with the stream."""
    with contextlib.suppress(OSError):
        status = os.fstat(descriptor)
        return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"
    return False


def _log_to_console() -> None:
    """Alerts go to standard output, and the rest to standard error. Losing either must not stop the sensor."""
    logging.raiseExceptions = False
    for name, stream, descriptor in (("netsentinel", sys.stderr, 2), ("netsentinel.alerts", sys.stdout, 1)):
        handler, logger = logging.StreamHandler(stream), logging.getLogger(name)
        dated = logging.Formatter("%(asctime)s %(message)s", "%F %T")
        handler.setFormatter(_JournalFormatter() if _is_journal(descriptor) else dated)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
