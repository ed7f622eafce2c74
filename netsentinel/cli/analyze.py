"""`netsentinel analyze`."""

import sys
from pathlib import Path
from typing import Any

import click

from netsentinel.cli.common import INPUT, configuration_options, importing, print_notes, print_warnings, working

BAR = "Analysing {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="DIR", type=Path, help="Write report.html, eve.json and the logs here.")
@click.option("--sensors", is_flag=True, help="Take each INPUT as a sensor of its own, named after it.")
@click.option("--filter", "bpf", metavar="BPF", help="Read only the packets that match, as in tcpdump.")
@click.option("--scores", is_flag=True, help="Also write scores.parquet, with a row for each flow.")
@click.option("--overwrite", is_flag=True, help="Replace the results of another input in DIR.")
@click.option("--resume", is_flag=True, help="Go on from the last run: read only what is new, and add to its logs.")
@click.option("--send", is_flag=True, help="Send new alerts to the outputs in the settings.")
@click.option("--cluster", metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT. `local` starts one.")
@configuration_options
@click.option("--state", metavar="DIR", type=Path, help="Keep incidents and labels here, if not in DIR/state of -o.")
@click.option("--labels", metavar="FILE", type=INPUT, help="Label flows from a CSV of uid,label: benign or malicious.")
def analyze(
    inputs: tuple[str, ...], output: Path | None, sensors: bool, bpf: str | None, scores: bool, **options: Any
) -> None:
    """Report the incidents in captures or logs.

    INPUT is a file, a folder, or - for standard input. Files are pcap, pcapng, Zeek logs, Suricata EVE or Argus CSV,
    plain or as gzip or zstd. The exit status is 0 whatever is found.

    Write NAME=INPUT to say which sensor it came from. Each is analysed by itself, and all are reported together.
    """
    if scores and output is None:
        raise click.UsageError("--scores needs -o DIR")
    if options["resume"] and output is None and options["state"] is None:
        raise click.UsageError("--resume needs -o DIR or --state DIR")
    with importing():
        from tqdm import tqdm

        from netsentinel.analysis import offline
        from netsentinel.inputs.sensors import in_arguments
        from netsentinel.outputs import summary

    receipts: list[Any] = []
    watched = sys.stderr is not None and sys.stderr.isatty()
    with working():
        with tqdm(total=1.0, delay=1, leave=False, disable=not watched, bar_format=BAR) as bar:
            result = offline.analyze(
                in_arguments(inputs, each=sensors),
                output,
                filter=bpf,
                scores=scores,
                progress=lambda done: bar.update(done - bar.n),
                on_sent=receipts.append,
                **options,
            )
        click.echo(summary.findings(result))
        print_notes(summary.account(result))
        print_notes(("Sent", str(receipt)) for receipt in receipts)
    print_warnings(summary.warnings(result))
    if any(receipt.trouble for receipt in receipts):
        raise click.ClickException("an output failed; run this again to send what it lacks")
