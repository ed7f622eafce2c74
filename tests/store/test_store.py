"""The state folder: what it keeps, and sharing it."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from traffic import START, scan, syn_flood

from netsentinel import NetSentinelError, analyze
from netsentinel.incidents.incident import Definition
from netsentinel.inputs import Inputs
from netsentinel.pipeline.stages import Pipeline
from netsentinel.rules.loader import load_rules
from netsentinel.settings.model import Settings
from netsentinel.store import Query, Store
from netsentinel.store.codec import decode, encode

SCAN = scan(range(1, 301))
OTHER = scan(range(1, 301), client="10.0.0.2", server="10.0.1.2")


def stored(folder, query=Query(hidden=None)):  # noqa: B008
    with Store(folder) as store:
        return store.incidents.find(query)


def test_incidents_come_back_whole(sample, tmp_path):
    found = analyze(sample, state=tmp_path).incidents
    assert found and [each.incident for each in stored(tmp_path)] == found
    with Store(tmp_path) as store:
        for incident in found:
            whole = store.incidents.whole(incident.id[:8])
            assert whole.definition == Definition.of(incident.definition)
            for ours, theirs in zip(
                whole.selectors + whole.findings, incident.selectors + incident.findings, strict=True
            ):
                assert ours._replace(keys=ours.keys.tolist()) == theirs._replace(keys=theirs.keys.tolist())


def test_every_rule_survives_the_round_trip():
    behaviours = tuple(load_rules())
    assert decode(encode(behaviours)) == behaviours


def test_feeding_batches_gives_what_analyze_gives(sample):
    pipeline = Pipeline(load_rules(), Settings())
    with Inputs(sample, 500) as source:
        for batch in source:
            pipeline.feed(batch)
    assert pipeline.incidents() == analyze(sample).incidents


def test_analysing_again_updates_an_incident_under_its_id(lab):
    lab.analyze(SCAN)
    (first,) = stored(lab.out)
    lab.analyze(SCAN)
    assert stored(lab.out) == [first]
    lab.analyze(scan(range(1, 401)))
    with Store(lab.out) as store:
        (grown,) = store.incidents.find()
        assert (grown.incident.id, grown.incident.flows, store.incidents.count()) == (first.incident.id, 400, 1)


def test_what_is_found_no_more_goes_but_another_inputs_stays(lab, tmp_path):
    lab.analyze(OTHER)
    lab.analyze(SCAN)
    assert len(stored(lab.out)) == 2
    (tmp_path / "settings.yaml").write_text("allow: [{behaviour: port-scan, reason: ours}]")
    lab.analyze(SCAN, config=tmp_path / "settings.yaml")
    assert [each.incident.source for each in stored(lab.out)] == ["10.0.0.2"]


def test_queries(lab):
    lab.analyze(SCAN + syn_flood(20_000, time=7200, server="10.0.5.5"))
    hour = (START + 3600) * 10**6
    for query in (Query(behaviour="port-scan"), Query(host="10.0.1.1"), Query(until=hour, alert=True)):
        assert [each.incident.behaviour for each in stored(lab.out, query)] == ["port-scan"]
    assert [each.incident.target for each in stored(lab.out, Query(since=hour))] == ["10.0.5.5"]
    assert stored(lab.out, Query(alert=False)) == []


def test_labels_outlast_pruning_and_are_undone_in_turn(lab):
    kept, other = lab.analyze(SCAN + OTHER).incidents
    with Store(lab.out) as store:
        store.incidents.prune(2**62)
        assert store.incidents.count() == 2
        store.incidents.save([kept, other])  # as a sensor does
        for malicious in (False, True, True):
            store.labels.give(kept.id, malicious, "why")
        store.incidents.prune(2**62)
        assert [each.incident.id for each in store.incidents.find()] == [kept.id]
        assert store.labels.undo(kept.id).malicious and store.incidents.get(kept.id).hidden
        assert not store.labels.undo(kept.id).malicious and not store.incidents.get(kept.id).hidden
        assert (store.labels.given(), store.labels.revision()) == ([], 5)


def test_a_run_that_has_not_heard_of_a_label_does_not_overrule_it(lab):
    (incident,) = lab.analyze(SCAN).incidents
    with Store(lab.out) as store:
        store.labels.give(incident.id, malicious=False)
        store.incidents.save([replace(incident, flows=301)])
        assert store.incidents.get(incident.id).hidden


def test_a_failed_run_changes_nothing(lab, tmp_path):
    def fail(_done):
        raise KeyboardInterrupt

    lab.analyze(SCAN)
    before = stored(lab.out)
    for state in (lab.out, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt):
            lab.analyze(OTHER, state=state, progress=fail)
    assert stored(lab.out) == before and not (tmp_path / "new").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_it_is_private(tmp_path):
    with Store(tmp_path / "state", create=True) as store:
        assert {path.stat().st_mode & 0o077 for path in (store.folder, *store.folder.iterdir())} == {0}


@pytest.mark.parametrize(("pragma", "message"), [("user_version = 2", "newer"), ("application_id = 7", "not written")])
def test_a_newer_or_foreign_file_is_refused(lab, pragma, message):
    lab.analyze(SCAN)
    with closing(sqlite3.connect(lab.out / "state" / "netsentinel.db")) as connection:
        connection.execute(f"PRAGMA {pragma}")
    with pytest.raises(NetSentinelError, match=message):
        lab.analyze(SCAN)


def test_a_damaged_file_is_named_and_left_alone(lab, tmp_path):
    (tmp_path / "netsentinel.db").write_text("Dear diary" * 100)
    with pytest.raises(NetSentinelError, match=r"netsentinel\.db: file is not a database"):
        lab.analyze(SCAN, state=tmp_path)
    assert (tmp_path / "netsentinel.db").read_text() == "Dear diary" * 100


WRITER = """
import itertools, sys, types
from netsentinel.store import Store
with Store(sys.argv[1], create=True) as store:
    for number in itertools.count():
        with store.database.transaction():
            for half in "ab":
                label = types.SimpleNamespace(about=f"{sys.argv[2]}-{number}{half}", malicious=True, findings=())
                store.labels.give_to_flow(label)
        print(label.about, flush=True)
"""


def test_writers_that_start_together_and_are_killed_lose_nothing(tmp_path):
    commands = [[sys.executable, "-c", WRITER, tmp_path / "state", name] for name in "wxyz"]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    promised = set()
    for writer in writers:
        with writer:
            promised |= {writer.stdout.readline().strip() for _ in range(10)}
            writer.kill()
    with Store(tmp_path) as store:
        kept = {label.about for label in store.labels.given()}
        assert len(promised) == 40 and promised <= kept
        assert len(kept) == 2 * len({about[:-1] for about in kept}) == store.labels.revision()
