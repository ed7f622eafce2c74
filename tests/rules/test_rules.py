"""Rule files, and the tallies behind them."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_rule import OWN_RULE
from traffic import scan

from netsentinel.compiled.hashing import hash_rows
from netsentinel.compiled.state import revive, snapshot
from netsentinel.documents.mistakes import Mistakes
from netsentinel.incidents.distinct import EXACT, DistinctSet
from netsentinel.rules.loader import BUILTIN, load_rules
from netsentinel.support.times import SECOND
from netsentinel.tallies.history import Previous
from netsentinel.tallies.subjects import Subjects
from netsentinel.tallies.windows import STEPS, Distinct, Feed, Sum, steps_of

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


def test_counts_stay_exact_while_tables_grow_and_reuse_their_rows():
    rng = np.random.default_rng(1)
    count = 4000
    gaps, counted = rng.random(count) < 0.01, rng.random(count) < 0.9
    events = list(zip(gaps, rng.zipf(1.3, count) % 5000, rng.integers(0, 300, count), counted, strict=True))
    found, windows = tallied(events, Distinct, 4096)
    assert found.tolist() == [len(set(window)) for window in windows]


@pytest.mark.parametrize("capacity", [8, 64, 512])
def test_full_tables_do_not_depend_on_batches_or_on_a_restore(capacity):
    rng, count = np.random.default_rng(capacity), 30_000
    clocks = (rng.random(count) < 0.0005).cumsum() * 3 * SECOND
    keys, values = hash_rows(rng.zipf(1.2, count) % 5000), rng.integers(0, 9000, count)

    def counts(cuts):
        found, tables = [], {"subjects": Subjects(WINDOW, capacity), "tally": Distinct(capacity)}
        for rows in np.split(np.arange(count), cuts):
            saved = copy.deepcopy(snapshot(tables))
            tables = revive({"subjects": Subjects(WINDOW, capacity), "tally": Distinct(capacity)}, saved)
            places = tables["subjects"].locate(keys[rows], clocks[rows])
            feed = Feed(places, steps_of(clocks[rows], WINDOW), np.ones(len(rows), bool), values[rows])
            found += tables["tally"].update(feed).tolist()
        return found, tables

    whole, tables = counts([])
    assert tables["subjects"].evictions and tables["tally"].evictions and min(whole) >= 1
    assert counts(np.sort(rng.integers(0, count, 50)))[0] == whole


def test_saved_cells_of_another_layout_are_refused():
    with pytest.raises(ValueError, match="an array holds"):
        revive(Sum(8), snapshot(Previous(8)))


def test_a_table_takes_rows_for_the_living_only():
    clocks = np.arange(1_000_000) * (WINDOW // 1000)
    assert Subjects(WINDOW).locate(hash_rows(clocks), clocks).rows.max() < 2500


def test_a_storm_of_strangers_displaces_itself():
    regular, strangers = np.arange(100), np.arange(100, 100_000)
    keys = hash_rows(np.concatenate([regular, regular, strangers, regular]))
    subjects = Subjects(WINDOW, 1024)
    births = subjects.locate(keys, np.zeros(len(keys), int)).births
    assert births[-100:].tolist() == births[:100].tolist() and subjects.evictions == 0


def test_a_storm_of_values_leaves_a_small_count_exact():
    subjects = np.arange(100_000) % 1000 == 0
    clocks, tally = np.zeros(len(subjects), int), Distinct(1024)
    places = Subjects(WINDOW).locate(hash_rows(subjects), clocks)
    found = tally.update(Feed(places, clocks, np.ones(len(clocks), bool), np.arange(len(clocks))))
    assert found[subjects].tolist() == list(range(1, 101))
    assert 2000 < found[-1] <= 4097 and tally.evictions > 90_000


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
        ("distinct: dst_port", "distinct: dst-port", 'distinct: unknown value "dst-port"; did you mean dst_port?'),
        ("share: dst_port", "share: flow", 'unknown value "flow"; did you mean flows?'),
        ("[10, 25, 50]", "[25, 10]", "must rise"),
        ("required: 25", "required: 26", "one of the limits"),
        ("{answered}", "{answered.__class__}", "the blanks are"),
        ("midas-r", "anogrpah", "did you mean anograph?"),
        ("1-1023", "high", "a range such as"),
        ("subject:", "subjects:", 'panels.probing: unknown key "subjects"; did you mean subject?'),
        ("dst_port: 1-", "dest_port: 1-", 'flows.when: unknown key "dest_port"; did you mean dst_port?'),
        ("refused", "refuse", "did you mean refused?"),
        ("over: 1m", "over: 1m, over: 2m", '"over" is already on line 14'),
        ("yields_to: flood", "yields_to: flod", 'yields_to: unknown name "flod"; did you mean flood?'),
        ("number: 100", "number: 1", "port-scan.yaml; 100 is free"),
        ("  probing:", "  scan:", "scan is taken by"),
        ("T1046", "1046a", "not an ATT&CK id"),
        ("    learned", "\tlearned", "indent with spaces"),
        ("[src, dst]", "[src, dst}", "close the bracket"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, old, new, message):
    (tmp_path / "mine.yml").write_text(OWN_RULE.replace(old, new, 1))
    with pytest.raises(Mistakes) as raised:
        load_rules(tmp_path)
    (mistake,) = raised.value.mistakes
    assert mistake[:2] == (tmp_path / "mine.yml", OWN_RULE[: OWN_RULE.index(old)].count("\n") + 1)
    assert message in mistake.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (", required: 25", "", ":8: panels.probing: .*must be required"),
        ("severity: 2\n", "", ":1: severity is missing"),
    ],
)
def test_what_is_missing_is_named_at_what_lacks_it(tmp_path, old, new, message):
    (tmp_path / "mine.yaml").write_text(OWN_RULE.replace(old, new))
    with pytest.raises(Mistakes, match=message):
        load_rules(tmp_path)
