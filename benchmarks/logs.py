"""`netsentinel analyze` on large logs, beside a process that merely loads them with pandas.

The logs are copies of the campus conn.log, one after another in time. Its EVE form is synthetic.
Needs GNU time, the shared folder, 8 GB of disk, and 10 GB of memory for pandas. Run it on an idle machine.
"""

import argparse
import gzip
import itertools
import re
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from common import SHARED, machine, print_table
from processes import NETSENTINEL, median, run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import logbook

READ_JSON = "read_json(sys.argv[1], lines=True)"
# How each is written, how pandas loads it, and the most of pandas's time that we may take.
FORMATS = {
    "Zeek TSV": (logbook.tsv, r"read_csv(sys.argv[1], sep='\t', comment='#', header=None)", 2),
    "Zeek JSON": (lambda rows: logbook.lines(map(logbook.zeek_record, rows)), READ_JSON, 1),
    "EVE": (logbook.eve, READ_JSON, 1),
}


def write_log(path, spell, count):
    rows = logbook.rows_of(gzip.decompress((SHARED / "labelled/campus/conn.log.gz").read_bytes()).decode())
    text = spell(rows)
    header, body = re.fullmatch(r"((?:#[^\n]*\n)*)(.*)", text, re.DOTALL).groups()
    # Only the leading part of a time changes from copy to copy: the seconds above 100,000, or the date.
    pieces = re.split(r'(?m)((?:^|(?<="ts":))\d{5}(?=\d{5}\b)|(?<=")\d{4}-\d\d-\d\d(?=T))', body)
    stamps = pieces[1::2]
    with path.open("w") as file:
        file.write(header)
        for copy, done in enumerate(range(0, count, len(rows))):
            later = {stamp: _later(stamp, copy) for stamp in set(stamps)}
            pieces[1::2] = map(later.get, stamps)
            file.writelines(itertools.islice("".join(pieces).splitlines(True), count - done))


def _later(stamp, copy):
    return str(int(stamp) + copy) if stamp.isdigit() else str(date.fromisoformat(stamp) + timedelta(copy))


def analyze(path, count):
    """Speed must not come from skipped work."""
    done = run([*NETSENTINEL, "analyze", path, "-o", path.with_name("results"), "--overwrite"])
    assert re.search(rf"Read +{count:,} flows", done.printed) and f"scored {count:,} flows" in done.printed, (
        done.printed
    )
    return done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    count, speeds, memories = options.rows, [], []
    print(f"{machine()}; {count:,} rows; median of {options.repeats}.\n")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        for name in options.formats:
            spell, load, most = FORMATS[name]
            write_log(path, spell, count // 10)
            small = [analyze(path, count // 10) for _ in range(2)][-1]  # the first may compile
            write_log(path, spell, count)
            loading = [sys.executable, "-c", f"import sys, pandas; assert len(pandas.{load}) == {count}", path]
            ours, theirs = zip(*((analyze(path, count), run(loading)) for _ in range(options.repeats)), strict=True)
            ratio = median(ours) / median(theirs)
            speeds.append([name, f"{median(theirs):.2f} s", f"{median(ours):.2f} s", f"{ratio:.2f}", f"at most {most}"])
            peaks = [small.megabytes, ours[-1].megabytes]
            if name == "Zeek TSV":
                write_log(path, spell, 10 * count)
                peaks.append(analyze(path, 10 * count).megabytes)
            growth = max(after / before for before, after in itertools.pairwise(peaks))
            memories.append([name, ", ".join(f"{peak:.0f} MB" for peak in peaks), f"{growth:.2f}", "at most 1.5"])
    print_table(["Log", "pandas loads it", "NetSentinel analyses it", "Ratio", "Target"], speeds)
    print_table(["Log", f"Peak memory at {count // 10:,} rows, and tenfold", "Growth", "Target"], memories)


if __name__ == "__main__":
    main()
