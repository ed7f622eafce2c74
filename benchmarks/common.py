"""What the benchmarks share."""

import compileall
import os
import platform
from pathlib import Path

SHARED = Path(os.environ.get("NETSENTINEL_SHARED", Path(__file__).parents[2] / "shared"))

# As pip does. Under PYTHONDONTWRITEBYTECODE a checkout would be parsed again by every process that is timed.
compileall.compile_dir(Path(__file__).parents[1] / "netsentinel", quiet=1)
SAMPLE = Path(__file__).parents[1] / "pcaps" / "office.pcap.gz"


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    return f"{model}, {os.cpu_count()} cores, Python {platform.python_version()}"


def print_table(header, rows):
    """In Markdown, so that it can go into the docs as it is."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
