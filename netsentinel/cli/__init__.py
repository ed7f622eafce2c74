"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import os
import signal

import click

from netsentinel.cli.analyze import analyze
from netsentinel.cli.check import check
from netsentinel.cli.extract import extract
from netsentinel.cli.incidents import incidents
from netsentinel.cli.label import label
from netsentinel.cli.review import review
from netsentinel.cli.run import run
from netsentinel.cli.score import score
from netsentinel.cli.train import train


@click.group(
    commands=[analyze, check, extract, incidents, label, review, run, score, train],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="netsentinel")
def main() -> None:
    """Find the few things in network traffic that deserve a look, and say why."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and its idle threads spin
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)  # so that scratch files are cleared away
