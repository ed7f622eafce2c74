"""The command line. Each command imports what it needs, so that `--help` is instant."""

import contextlib
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from netsentinel.errors import NetSentinelError, printable


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="netsentinel")
def main() -> None:
    """Find the few things in network traffic that deserve a look, and say why."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and its idle threads spin
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are cleared away


@main.command()
@click.argument("source", metavar="INPUT", type=click.Path(path_type=Path, readable=False))
@click.option("-o", "--output", metavar="DIR", type=Path, help="Write eve.json, notice.log and conn.log here.")
@click.option("--scores", is_flag=True, help="Also write scores.parquet, with a row for each flow.")
@click.option("--overwrite", is_flag=True, help="Replace the results of another input in DIR.")
def analyze(source: Path, output: Path | None, scores: bool, overwrite: bool) -> None:
    """Report the incidents in a capture or a Zeek conn.log.

    INPUT is a pcap, pcapng or Zeek TSV file, plain or gzip. The exit status is 0 whatever is found.
    """
    if scores and output is None:
        raise click.UsageError("--scores needs -o DIR")
    with _importing():
        from netsentinel import analysis
        from netsentinel.outputs.summary import summary

    try:
        with _progress() as progress:
            result = analysis.analyze(source, output, scores=scores, overwrite=overwrite, progress=progress)
    except NetSentinelError as error:
        raise click.ClickException(printable(str(error))) from error
    click.echo(summary(result))
    if result.intake.cut:
        click.echo(printable(f"Warning: {source}: {result.intake.cut}; the results cover what came before"), err=True)


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    """Imports make many objects that live for ever. Searching them for garbage is a third of start-up."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[float], object]]:
    """A bar on a terminal once work has taken a second, and a word of warning before a compile."""
    from tqdm import tqdm

    from netsentinel.compiled.cache import cache_folder
    from netsentinel.compiled.jit import on_first_compile

    layout = "Analysing {percentage:3.0f}% |{bar:40}| {elapsed}, {remaining} left"
    with tqdm(total=1.0, delay=1, leave=False, disable=None, bar_format=layout) as bar:
        often = "only once" if cache_folder() else "every time: set NUMBA_CACHE_DIR to a folder that can be written"
        notice = f"Compiling for this machine, which takes under a minute and happens {often}."
        with on_first_compile(lambda: print(notice, file=sys.stderr)):
            yield lambda done: bar.update(done - bar.n)
