"""Timing our detectors and their authors' programs in the same way."""

import re
import subprocess
import time

import polars as pl

PROGRAMS = ("midas", "midas-r", "midas-f", "anograph", "mstream", "memstream.py")  # see docs/edge-detectors.md
RUNS = 3
LONG_RUN = 5  # seconds: a program that takes longer is timed once


def fastest(run):
    first = run()
    return first if first > LONG_RUN else min(first, *(run() for _ in range(RUNS - 1)))


def our_seconds(make, score, stream):
    """CPU time for `score(make(), stream)`, leaving out `make` and a first run, which may compile."""

    def run():
        detector, start = make(), time.process_time()
        score(detector, stream)
        return time.process_time() - start

    run()
    return fastest(run)


def write_inputs(folder, tables):
    """Each list of columns, or matrix, as a CSV file with no header."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        pl.DataFrame(table).write_csv(folder / name, include_header=False)


def printed_by(command, folder):
    folder.mkdir(exist_ok=True)
    return subprocess.check_output(command, cwd=folder, text=True)


def number_after(words, text):
    return float(re.search(rf"{words}([\d.]+)", text)[1])


def compared(theirs, ours):
    return f"{theirs:.3f}", f"{ours:.3f}", f"{ours / theirs:.3f}"
