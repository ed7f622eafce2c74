"""`netsentinel check`."""

from pathlib import Path

import click

from netsentinel.cli.common import configuration_options, importing, print_notes, print_warnings, working
from netsentinel.words import counted


@click.command()
@configuration_options
def check(config: Path | None, rules: Path | None) -> None:
    """Validate the settings and rules, and compile the kernels.

    The exit status is 1 if there is a mistake, and 0 if there are only warnings.
    """
    with importing():
        from netsentinel.configuration import configure
        from netsentinel.rehearsal import rehearse

    with working():
        settings, behaviours, own, warnings = configure(config, rules)
        print_warnings(warnings)
        panels = counted(sum(len(each.panels) for each in behaviours), "panel")
        notes = [("Settings", str(config or "the defaults"))]
        notes += [("Rules", f"{counted(len(behaviours), 'behaviour')} with {panels}")]
        notes += [("Yours", f"{name}, from {path}") for name, path in own.items()]
        notes += [("Off", ", ".join(settings.disable))] * bool(settings.disable)
        print_notes(notes)
        rehearse(config, rules)
    print_notes([("Kernels", "compiled, and tried on made-up traffic")])
    click.secho("No mistakes", bold=True)
