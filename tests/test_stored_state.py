"""State that a release stored must open, whole, in every later one. Add a folder for each new format; change none."""

import shutil
from pathlib import Path

import pytest
from traffic import pcap, scan

from netsentinel import analyze
from netsentinel.store import Store

FORMATS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_incidents_labels_and_what_was_learned_are_all_there(lab, stored):
    """Each holds a run with --resume on two synthetic scans of ports 1 to 59. The one from 10.0.0.2 is labelled."""
    state = shutil.copytree(stored, lab.out / "state")
    with Store(state) as store:
        (going_on,), (label,) = store.incidents.find(), store.labels.given()
        assert (label.verdict, label.note) == ("benign", "Our own scanner")
        assert store.incidents.whole(going_on.incident.id).selectors
    lab.input.write_bytes(pcap(scan(range(60, 70), 100) + scan(range(1, 60), 100, client="10.0.0.2")))
    (alert,) = analyze(lab.input, state=state, resume=True).incidents
    assert (alert.id, alert.sentence) == (going_on.incident.id, "10.0.0.1 probed 69 ports on 10.0.1.1; none answered")
