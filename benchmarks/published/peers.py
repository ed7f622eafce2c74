"""Timing our detectors and their authors' programs in the same way.

Their programs are in the repositories of GitHub's Stream-AD. Build each with `g++ -O3 -march=native -std=c++17`, and
put them in one folder under these names:

    midas, midas-r, midas-f  MIDAS's example/Demo.cpp, with its line for NormalCore, RelationalCore or FilteringCore
                             enabled, and -Isrc -Iutil -DSOLUTION_DIR='"../"'
    anograph                 AnoGraph's code/*.cpp, with -include algorithm -include limits
    mstream                  MStream's mstream/*.cpp
    memstream.py             A copy of MemStream's code/memstream.py, which needs scipy, scikit-learn and matplotlib
"""

import re
import subprocess
import time

import polars as pl

PROGRAMS = ("midas", "midas-r", "midas-f", "anograph", "mstream", "memstream.py")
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
