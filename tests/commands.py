"""The command line, run in this process."""

from click.testing import CliRunner

from netsentinel.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
