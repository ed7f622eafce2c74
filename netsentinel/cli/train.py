"""`netsentinel train`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from netsentinel.cli.common import INPUT, importing, print_notes, table_options, warn_of_cut, working
from netsentinel.support.errors import NetSentinelError, naming

KINDS = ("autoencoder", "bottleneck", "pca")


@click.command(context_settings={"show_default": True})
@click.argument("path", metavar="INPUT", type=INPUT)
@click.option("-o", "--output", required=True, metavar="FILE", type=Path, help="Write the encoder here, as .npz.")
@click.option("--encoder", "kind", type=click.Choice(KINDS), default=KINDS[0], help="All but pca need torch.")
@click.option("--detector", type=click.Choice(["memstream", "mstream"]), default="memstream", help="Whom it is for.")
@table_options
@click.option("--steps", type=click.IntRange(1), help="Steps of training, if not the paper's number.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, metavar="INTEGER")
@click.option("--overwrite", is_flag=True, help="Replace an earlier encoder.")
def train(
    path: Path, output: Path, kind: str, detector: str, steps: int | None, seed: int, overwrite: bool, **columns: Any
) -> None:
    """Fit an encoder to your own traffic or table.

    INPUT is a capture, a Zeek conn.log, or a CSV or Parquet table. With --label only normal rows are used, except by
    the bottleneck, which learns the labels. Using the encoder afterwards needs no torch.
    """
    if kind == "bottleneck" and not columns["label"]:
        raise click.UsageError("the bottleneck needs a table with --label")
    with importing():
        from netsentinel.detectors import fit_encoder
        from netsentinel.detectors.encoders.fitting import require_torch
        from netsentinel.inputs import is_traffic, open_source
        from netsentinel.support.replacing import holds_earlier_result, replacing
        from netsentinel.support.stream import Stream
        from netsentinel.tables.streams import open_table
        from netsentinel.tables.training import table_examples, traffic_examples

    with working():
        if holds_earlier_result(output, _is_encoder) and not overwrite:
            raise NetSentinelError(f"{output} is an earlier encoder; choose another name, or pass --overwrite")
        if kind != "pca":
            require_torch(kind)  # before a long read
        with Stream(path) as stream, naming(path):
            if is_traffic(stream.head):
                if any(columns.values()):
                    raise click.UsageError(
                        "--label, --normal, --ignore and --text are for tables, and INPUT is traffic"
                    )
                source = open_source(stream)
                examples, notes = traffic_examples(source, detector, seed), []
                warn_of_cut(path, source.intake.cut)
                use = f"in a settings file, as detectors: {{{detector}: {{encoder: {output}}}}}"
            else:
                reading = open_table(stream, **columns)
                examples, notes = table_examples(reading, detector, kind == "bottleneck", seed), reading.notes
                use = f"as netsentinel score TABLE --detector {detector} --set encoder={output}"
            if len(examples.rows) < 2:
                raise NetSentinelError("there are fewer than two examples to learn from")
        rows, features, labels = examples
        encoder = fit_encoder(kind, rows, labels, detector=detector, features=features, steps=steps, seed=seed)
        with replacing(output) as scratch:
            encoder.save(scratch)
    fitted = f"{kind} from {len(features)} features to {encoder.width}, on {len(rows):,} examples"
    print_notes([*notes, ("Fitted", fitted), ("Wrote", str(output)), ("Use it", use)])


def _is_encoder(path: Path) -> bool:
    from netsentinel.detectors import Encoder

    with suppress(NetSentinelError):
        return Encoder.load(path) is not None
    return False
