"""A checkpoint and restore changes nothing."""

import json
import zipfile

import numpy as np
import pytest
from attacks import ATTACKS
from days import conn_log, noise, office
from traffic import pcap, syn_flood

from netsentinel import NetSentinelError
from netsentinel.inputs import Inputs
from netsentinel.pipeline import checkpoint
from netsentinel.pipeline.stages import Pipeline
from netsentinel.rules.loader import BUILTIN, load_rules
from netsentinel.settings.model import Settings

MIXED = ("beacon", "dead controllers", "upload", "spreading", "ssh guessing", "flood over a whole subnet")


def batches_of(path, size):
    with Inputs(path, size) as source:
        return list(source)


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    path = tmp_path_factory.mktemp("day") / "conn.log"
    path.write_bytes(conn_log([row for name in MIXED for row in ATTACKS[name][0]()] + noise() + office()))
    return path


def run(batches, folder=None, stops=(), behaviours=None):
    """Every event's score, and the last word on each incident. After a stop it goes on with `behaviours`."""
    pipeline, scores, incidents = Pipeline(load_rules(), Settings()), [], {}
    for number, batch in enumerate([*batches, None]):
        if batch is None or number in stops:
            for incident, aliases, *_ in pipeline.news(grown=True):
                incidents = {id: each for id, each in incidents.items() if id not in aliases} | {incident.id: incident}
        if number in stops:
            checkpoint.save(folder, pipeline, {"batch": number})
            pipeline = Pipeline(behaviours or load_rules(), Settings())
            assert checkpoint.restore(folder, pipeline) == {"batch": number}
        if batch and (scored := pipeline.feed(batch)):
            scores.append(scored.scores())
    return np.concatenate(scores), incidents | {incident.id: incident for incident in pipeline.incidents()}


@pytest.mark.parametrize("kind", ["log", "capture"])
def test_a_restored_pipeline_goes_on_as_if_it_had_not_stopped(kind, day, sample, tmp_path):
    path = day if kind == "log" else sample
    count = len(batches_of(path, 900))
    scores, incidents = run(batches_of(path, 900), tmp_path, stops=range(1, count, count // 4))
    whole_scores, whole_incidents = run(batches_of(path, 900))
    assert np.array_equal(scores, whole_scores)
    assert incidents == whole_incidents
    assert sum(each.alert for each in incidents.values()) >= 3
    assert (tmp_path / checkpoint.NAME).stat().st_mode & 0o077 == 0


def test_an_edit_to_one_rule_costs_the_others_nothing(day, tmp_path):
    for path in BUILTIN.glob("*.yaml"):
        if path.stem != "host-sweep":
            (tmp_path / path.name).write_text(path.read_text().replace("[12, 20, 60]", "[12, 20, 90]"))
    _, incidents = run(batches_of(day, 900), tmp_path, stops=[20], behaviours=load_rules(tmp_path))
    _, whole = run(batches_of(day, 900))
    assert {id: each.sentence for id, each in incidents.items()} == {id: each.sentence for id, each in whole.items()}


def test_an_open_incident_survives_an_edit_to_what_its_first_rule_measures(tmp_path):
    rules, capture = tmp_path / "rules", tmp_path / "flood.pcap"
    rules.mkdir()
    edited = (BUILTIN / "flood.yaml").read_text().replace("flows: {count: flows", "flows: {count: bytes", 1)
    (rules / "flood.yaml").write_text(edited)
    capture.write_bytes(pcap(syn_flood(9000)))
    _, incidents = run(batches_of(capture, 900), tmp_path, stops=[4], behaviours=load_rules(rules))
    assert {each.behaviour for each in incidents.values() if each.alert} == {"flood"}


def test_damage_and_newer_formats_are_named(tmp_path):
    def restore():
        return checkpoint.restore(tmp_path, Pipeline(load_rules(), Settings()))

    assert restore() is None
    checkpoint.save(tmp_path, Pipeline(load_rules(), Settings()), {})
    path = tmp_path / checkpoint.NAME
    sound = path.read_bytes()
    for damaged in (b"", sound[: len(sound) // 2], sound[:9000] + bytes([sound[9000] ^ 1]) + sound[9001:]):
        path.write_bytes(damaged)
        with pytest.raises(checkpoint.DamagedCheckpoint):
            restore()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("arrays", "")
        archive.writestr("tree.json", json.dumps({"format": checkpoint.FORMAT + 1}))
    with pytest.raises(NetSentinelError, match="newer"):
        restore()
