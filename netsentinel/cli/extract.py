"""`netsentinel extract`."""

from pathlib import Path

import click

from netsentinel.cli.common import INPUT, importing, print_warnings, state_option, working
from netsentinel.support.errors import printable
from netsentinel.support.words import counted


@click.command()
@click.argument("id")
@click.argument("captures", metavar="CAPTURE...", type=INPUT, nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", type=Path, required=True, help="Write the packets here, as pcapng.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier extract.")
@state_option
def extract(id: str, captures: tuple[Path, ...], output: Path, overwrite: bool, state: Path) -> None:
    """Copy an incident's packets out of captures, for Wireshark.

    CAPTURE is a file or a folder. The first few characters of an ID will do.
    """
    with importing():
        from netsentinel import extraction

    with working():
        incident, flows, packets, warnings = extraction.extract(state, id, captures, output, overwrite)
    click.echo(printable(f"{incident.behaviour} {incident.id}: {incident.sentence}"))
    click.echo(printable(f"Wrote {counted(packets, 'packet')} of {counted(flows, 'flow')} to {output}"))
    print_warnings(warnings)
