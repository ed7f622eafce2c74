"""`netsentinel review`."""

from pathlib import Path

import click

from netsentinel.cli.common import importing, print_warnings, state_option, working


@click.command()
@state_option
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="Listen here, if not on loopback.")
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), default=0, help="By default, any that is free.")
def review(state: Path, host: str, port: int) -> None:
    """Read and label the stored incidents in a browser.

    It prints an address with a token in it. Whoever has that can read and label, until the command is stopped.
    """
    with importing():
        from netsentinel.review import Server

    with working():
        server = Server(state, host, port)
    with server:
        if not server.is_local:
            print_warnings(["other machines can connect, and nothing is encrypted; an SSH tunnel is safer"])
        click.echo(f"Open {server.url}")
        click.echo("Press Ctrl+C to stop", err=True)
        server.run()
