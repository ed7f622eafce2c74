"""Fuzz the log parsers with bounds checks on. A failure prints its seed and keeps its input."""

import argparse
import itertools
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from damaged_logs import SEEDS, try_one


def fuzz(parser, seconds, first_seed):
    folder, end, flows = Path(tempfile.mkdtemp(prefix="fuzz-")), time.monotonic() + seconds, 0
    for seed in itertools.count(first_seed):
        try:
            flows += try_one(parser, seed, folder)
        except Exception as error:
            error.add_note(f"{parser}, seed {seed}: the input is in {folder}")
            raise
        if time.monotonic() > end:
            break
    shutil.rmtree(folder)
    print(f"{parser}: {seed - first_seed + 1:,} inputs, {flows:,} flows read, no failure", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", default=list(SEEDS), help=" or ".join(SEEDS))
    parser.add_argument("--minutes", type=float, default=10, help="for each parser")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parsers:
        fuzz(name, 60 * options.minutes, options.seed)


if __name__ == "__main__":
    main()
