"""`netsentinel check`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from netsentinel.cli.common import configuration_options, importing, print_notes, print_warnings, working
from netsentinel.support.words import counted, joined


@click.command()
@configuration_options
@click.option("--send", is_flag=True, help="Send a test alert to each output.")
def check(config: Path | None, rules: Path | None, send: bool) -> None:
    """Validate the settings and rules, try the outputs, and compile the kernels.

    The exit status is 1 if there is a mistake or an output or plugin fails, and 0 if there are only warnings.
    """
    with importing():
        from netsentinel.analysis.rehearsal import rehearse
        from netsentinel.delivery.once import check_sendable, try_outputs
        from netsentinel.settings.configuration import configure

    with working():
        settings, behaviours, own, warnings = configure(config, rules)
        print_warnings(warnings)
        panels = counted(sum(len(each.panels) for each in behaviours), "panel")
        notes = [("Settings", str(config or "the defaults"))]
        notes += [("Rules", f"{counted(len(behaviours), 'behaviour')} with {panels}")]
        notes += [("Yours", f"{name}, from {path}") for name, path in own.items()]
        notes += [("Off", ", ".join(settings.disable))] * bool(settings.disable)
        print_notes(notes)
        if send:
            check_sendable(settings)
        failed = []
        for name, _, _, trouble in try_outputs(settings, send):
            fine = "took a test alert" if send else "is set up; --send tries it"
            print_notes([("Output", f"{name} failed: {trouble}" if trouble else f"{name} {fine}")])
            failed += [name] * bool(trouble)
        with _logged() as disabled:
            rehearse(config, rules)
        failed += ["a plugin"] * bool(disabled)
    print_notes([("Kernels", "compiled, and tried on made-up traffic")])
    if failed:
        raise click.ClickException(f"{joined(failed)} failed")
    click.secho("No mistakes", bold=True)


@contextmanager
def _logged() -> Iterator[set[str]]:
    """A detector plugin that fails says so in the log. Each line is shown once, however many rehearsals there are."""
    lines: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        seen = record.getMessage() in lines
        lines.add(record.getMessage())
        return not seen

    logging.getLogger("netsentinel").addFilter(is_new)
    try:
        yield lines
    finally:
        logging.getLogger("netsentinel").removeFilter(is_new)
