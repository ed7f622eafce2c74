"""`netsentinel score`."""

from pathlib import Path
from typing import Any

import click

from netsentinel.cli.common import INPUT, importing, print_notes, table_options, working
from netsentinel.support.errors import naming

NAMES = (
    "midas", "midas-r", "midas-f", "anoedge-g", "anoedge-l", "anograph", "anograph-k",
    "mstream", "memstream", "subspace",
)  # fmt: skip
HIGHEST = 5


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in pair for pair in pairs):
        raise click.BadParameter("write KEY=VALUE")
    return {key.replace("-", "_"): value for key, _, value in (pair.partition("=") for pair in pairs)}


def _output(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".csv", ".parquet"):
        raise click.BadParameter("the name must end in .csv or .parquet")
    return path


@click.command()
@click.argument("path", metavar="TABLE", type=INPUT)
@click.option("--detector", required=True, metavar="NAME", type=click.Choice(NAMES, False), help=", ".join(NAMES) + ".")
@click.option("-o", "--output", metavar="FILE", type=Path, callback=_output, help="Write the scores: .csv or .parquet.")
@table_options
@click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_settings,
    help="A detector's setting, such as seed=3 or encoder=FILE. May be repeated.",
)
@click.option("--overwrite", is_flag=True, help="Replace the scores of another table.")
def score(
    path: Path, detector: str, output: Path | None, settings: dict[str, str], overwrite: bool, **columns: Any
) -> None:
    """Score each row of a CSV or Parquet table with one detector.

    mstream, memstream and subspace read records of numbers and text. The others read edges, from the columns src, dst
    and tick. With --label it also prints ROC-AUC and AUC-PR.
    """
    with importing():
        import numpy as np

        from netsentinel.support.stream import Stream
        from netsentinel.tables.scoring import grades, score_rows
        from netsentinel.tables.streams import open_table
        from netsentinel.tables.write import check_replaceable, write_scores

    with working():
        with Stream(path) as stream, naming(path):
            reading = open_table(stream, **columns)
        if output:
            check_replaceable(output, len(reading.table.columns), overwrite)
        with naming(path):
            scores = score_rows(reading, detector, settings)
        if output:
            write_scores(output, scores)
    highest = np.flatnonzero(scores >= np.sort(scores)[-HIGHEST:][0])
    highest = highest[np.argsort(-scores[highest], kind="stable")[:HIGHEST]]
    print_notes([("Scored", f"{len(scores):,} rows with {detector}"), *reading.notes])
    print_notes([("Highest", ", ".join(f"row {row + 1} ({scores[row]:.4g})" for row in highest))])
    print_notes(grades(reading.labels, scores) if reading.labels is not None else [])
    print_notes([("Wrote", str(output))] if output else [])
