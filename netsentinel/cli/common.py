"""What the commands share."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from netsentinel.documents.mistakes import Mistakes
from netsentinel.support.errors import NetSentinelError, explaining_os_errors, printable
from netsentinel.support.words import counted

INPUT = click.Path(path_type=Path, readable=False)  # a missing file is a failure, not wrong usage

state_option = click.option(
    "--state",
    metavar="DIR",
    type=Path,
    default=".",
    help="The state folder, or the results folder that holds it. By default the current folder.",
)


def configuration_options(command: Callable[..., Any]) -> Callable[..., Any]:
    config = click.option("--config", metavar="FILE", type=INPUT, help="Settings in YAML.")
    rules = click.option("--rules", metavar="DIR", type=INPUT, help="Rule files that add behaviours or replace them.")
    return config(rules(command))


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option("--label", metavar="COLUMN", help="The column that marks anomalies. It is never a feature."),
        click.option("--normal", metavar="VALUE", help="The label of normal rows, if not 0, false, normal or benign."),
        click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out. May be repeated."),
        click.option(
            "--text", metavar="COLUMN", multiple=True, help="Read this column as categories. May be repeated."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects that live for ever, and searching them for garbage slows the start.

    Incidents live long too, so the oldest objects are searched less often.
    """
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    gc.enable()


@contextlib.contextmanager
def failing_plainly() -> Iterator[None]:
    """Turn a failure into one line, or one for each mistake."""
    try:
        with explaining_os_errors():
            yield
    except Mistakes as error:
        for line in error.lines:
            click.echo(printable(line), err=True)
        raise click.ClickException(f"{counted(len(error.mistakes), 'mistake')} in the settings or rules") from error
    except NetSentinelError as error:
        raise click.ClickException(printable(str(error))) from error


@contextlib.contextmanager
def working() -> Iterator[None]:
    """Warn before a compile, and fail plainly."""
    from netsentinel.compiled.cache import cache_folder
    from netsentinel.compiled.jit import on_first_compile

    fate = "is kept for later runs" if cache_folder() else "is not kept: set NUMBA_CACHE_DIR to a writable folder"
    notice = f"Compiling code that is used here for the first time. It takes under a minute, and {fate}."
    with failing_plainly(), on_first_compile(lambda: click.echo(notice, err=True)):
        yield


def print_notes(notes: Iterable[tuple[str, str]]) -> None:
    for label, text in notes:
        click.echo(click.style(f"{label:<9}", dim=True) + printable(text))


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def warn_of_cut(path: Path, cut: str | None) -> None:
    if cut:
        click.echo(printable(f"Warning: {path}: {cut}; the results cover what came before"), err=True)
