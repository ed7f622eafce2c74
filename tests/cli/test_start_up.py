"""Commands that compute nothing do not wait for the libraries that do."""

import subprocess
import sys

from traffic import pcap, scan

from netsentinel import analyze


def test_help_listing_and_labelling_import_neither_numpy_nor_numba(lab):
    lab.input.write_bytes(pcap(scan(range(1, 101))))
    (incident,) = analyze(lab.input, lab.out).incidents
    for arguments in (["--help"], ["incidents"], ["label", incident.id, "benign"]):
        command = [sys.executable, "-X", "importtime", "-m", "netsentinel", *arguments]
        log = subprocess.run(command, cwd=lab.out, capture_output=True, text=True, check=True).stderr
        imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert imported & {"click", "numpy", "numba"} == {"click"}, arguments
