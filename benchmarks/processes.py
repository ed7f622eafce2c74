"""Running whole processes, for their time and peak memory."""

import json
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

from common import SHARED

NETSENTINEL = [sys.executable, "-m", "netsentinel"]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def run(command, **settings):
    """GNU time reads the peak memory: a child of ours would start from our own peak."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "\n%M", *command], capture_output=True, text=True, env=os.environ | settings)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return Run(seconds, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout)


def make_load(capture, *options):
    return json.loads(subprocess.check_output([sys.executable, SHARED / "tools/make-load", *options, capture]))


def median(runs):
    return statistics.median(each.seconds for each in runs)
