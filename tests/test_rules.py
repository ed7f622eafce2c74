"""Rule files, and the tallies behind them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import scan

from netsentinel import NetSentinelError
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.records import SECOND
from netsentinel.incidents.distinct import EXACT, DistinctSet
from netsentinel.rules.loader import BUILTIN, load_rules
from netsentinel.rules.subjects import Subjects
from netsentinel.rules.tallies import STEPS, Distinct, Feed, Sum, steps_of

WINDOW = 10 * SECOND
EVENTS = st.lists(
    st.tuples(st.sampled_from([0, 0, 0, 1, 3, 30]), st.integers(0, 9), st.integers(0, 9), st.booleans()),
    min_size=1,
    max_size=150,
)


def tallied(events, kind, capacity):
    """What a tally says, and the values that are really in each event's window."""
    gaps, subjects, values, counted = (np.array(column) for column in zip(*events, strict=True))
    clocks = gaps.cumsum() * SECOND
    steps = steps_of(clocks, WINDOW)
    places = Subjects(WINDOW, capacity).locate(hash_rows(subjects), clocks)
    found = kind(capacity).update(Feed(places, steps, counted, values.astype(np.float32 if kind is Sum else int)))
    rows = np.arange(len(events))
    return found, [values[counted & (rows <= n) & (subjects == subjects[n]) & (steps > steps[n] - STEPS)] for n in rows]


@given(EVENTS)
def test_sums_are_exact(events):
    found, windows = tallied(events, Sum, 4096)
    assert found.tolist() == [sum(window) for window in windows]


@given(EVENTS)
def test_distinct_counts_are_exact(events):
    found, windows = tallied(events, Distinct, 4096)
    assert found.tolist() == [len(set(window)) for window in windows]


@given(EVENTS)
def test_full_tables_never_count_too_many(events):
    found, windows = tallied(events, Distinct, 4)
    assert all(0 <= count <= len(set(window)) for count, window in zip(found, windows, strict=True))


@pytest.mark.parametrize("size", [0, 1, EXACT, 1_000_000])
def test_an_incidents_distinct_count_is_exact_and_then_close(size):
    seen = DistinctSet()
    for part in np.array_split(hash_rows(np.arange(2 * size) % max(size, 1)), 17):
        seen.add(part)
    assert seen.count() == (size if size <= EXACT else pytest.approx(size, rel=0.015))
    assert len(seen.hashes()) <= EXACT + 1


def rules_with(folder, old, new):
    text = (BUILTIN / "port-scan.yaml").read_text()
    assert old in text
    (folder / "port-scan.yaml").write_text(text.replace(old, new))
    return folder


def test_an_edited_rule_takes_effect(lab, tmp_path):
    rules = rules_with(tmp_path, "[10, 25, 50, 200], required: 25, determined: 200", "[3, 4, 5, 6], required: 4")
    assert lab.analyze(scan(range(1, 13))).alerts == []
    (alert,) = lab.analyze(scan(range(1, 13)), rules=rules).alerts
    assert alert.votes[0] == ("slow-ports", 12, 6, 3600 * SECOND, "12 distinct ports in 1 h (limit 6)")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("over: 1m", "over: soon", "rules.ports.over: write a time"),
        ("distinct: dst_port", "distinct: port", "rules.ports.distinct: Input should be 'src'"),
        ("[10, 25, 50, 200]", "[25, 10]", "must rise"),
        ("required: 25", "required: 26", "one of the limits"),
        (", required: 25", "", "must be required"),
        ("{answered}", "{answered.__class__}", "the blanks are"),
        ("midas-r", "midas-x", "the learned detectors are"),
        ("33434-33534", "high", "a range such as"),
        ("subject:", "subjects:", "subject: Field required"),
        ("[src, dst]", "[src, dst", "line"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, old, new, message):
    with pytest.raises(NetSentinelError, match=f"port-scan.yaml: .*{message}"):
        load_rules(rules_with(tmp_path, old, new))
