import base64
import hashlib
import ipaddress
import json
import os
import struct

import jsonschema
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import CLIENT, SERVER, icmp, pcap, read_log, scan, udp

from netsentinel import NetSentinelError, analyze
from netsentinel.flows.community_id import community_ids
from netsentinel.flows.records import CONNECTION
from netsentinel.flows.text import addresses
from netsentinel.outputs.zeek import escape

GROUPS = st.lists(st.sampled_from([0, 0, 1, 0xAB, 0xF00, 0xFFFE]), min_size=8, max_size=8)
IPV6 = GROUPS.map(lambda groups: ipaddress.IPv6Address(struct.pack(">8H", *groups)))
PORT = st.integers(0, 65535)


def connection(src, dst, src_port=0, dst_port=0, proto=6):
    record = np.zeros(1, CONNECTION)
    halves = [struct.unpack(">2q", (bytes(10) + b"\xff\xff" + each.packed)[-16:]) for each in (src, dst)]
    record["ends"] = (*halves[0], *halves[1], src_port, dst_port, proto)
    return record


@given(IPV6 | st.ip_addresses(v=4))
def test_addresses_are_spelled_as_python_spells_them(address):
    assert addresses(connection(address, address)["ends"], "src")[0].decode() == str(address)


@given(st.tuples(IPV6, IPV6) | st.tuples(st.ip_addresses(v=4), st.ip_addresses(v=4)), PORT, PORT)
def test_community_id_equals_hashlib(hosts, src_port, dst_port):
    (low, low_port), (high, high_port) = sorted(zip(hosts, (src_port, dst_port), strict=True))
    digest = hashlib.sha1(
        bytes(2) + low.packed + high.packed + struct.pack(">BBHH", 6, 0, low_port, high_port)
    ).digest()
    ids = community_ids(connection(*hosts, src_port, dst_port).repeat(70))
    assert {row.tobytes() for row in ids} == {b"1:" + base64.b64encode(digest)}


def test_community_ids_equal_the_specifications(shared, lab):
    folder = shared / "conformance/community-id"
    analyze(folder / "pcaps/combined.pcap.gz", lab.out)
    expected = {entry["communityid"] for entry in json.loads((folder / "baseline_deflt.json").read_text())}
    assert {row["community_id"] for row in read_log(lab.out / "conn.log")} == expected


@pytest.fixture(scope="module")
def office(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("office") / "results"
    return analyze(sample, folder, scores=True), folder


@pytest.mark.parametrize("schema", ["eve-schema.json", "eve-schema-7.json"])
def test_eve_is_valid(shared, office, lab, schema):
    lab.analyze([(n / 100, icmp(CLIENT, f"10.5.0.{n}", 8)) for n in range(200)])
    lines = (office[1] / "eve.json").read_text().splitlines() + (lab.out / "eve.json").read_text().splitlines()
    validator = jsonschema.Draft202012Validator(json.loads((shared / "conformance" / schema).read_text()))
    assert len(lines) == 4
    for line in lines:
        validator.validate(json.loads(line))


def test_the_files_agree_with_one_another(office):
    result, folder = office
    connections = {row["uid"]: row for row in read_log(folder / "conn.log")}
    scores = pl.read_parquet(folder / "scores.parquet")
    assert sorted(scores.select("uid", "src", "dst").rows()) == sorted(
        (uid, row["id.orig_h"], row["id.resp_h"]) for uid, row in connections.items()
    )
    events = map(json.loads, (folder / "eve.json").read_text().splitlines())
    in_order = sorted(result.alerts, key=lambda alert: alert.start)
    for alert, event, notice in zip(in_order, events, read_log(folder / "notice.log"), strict=True):
        assert event["alert"]["metadata"]["incident"] == [alert.id]
        assert event["community_id"] == connections[notice["uid"]]["community_id"]
        assert (notice["msg"], notice["src"]) == (alert.sentence, alert.source or "-")
        assert (scores["incident"] == alert.id).sum() == alert.flows


def test_every_flow_has_every_score(office):
    scores = pl.read_parquet(office[1] / "scores.parquet").drop("incident")
    assert {
        "detector.midas-r",
        "detector.anoedge-l",
        "detector.anograph",
        "detector.mstream",
        "detector.memstream",
        "rule.scan.ports",
    } <= set(scores.columns)
    assert sum(scores.null_count().row(0)) == 0
    assert scores["score"].is_between(0, 1).all()


def test_a_lasting_flow_has_one_row_with_its_highest_score(lab):
    frame = udp(CLIENT, 999, SERVER, 7000)
    (alert,) = lab.analyze([(0, frame)] + [(30 + n / 20_000, frame) for n in range(100_000)], scores=True).alerts
    assert pl.read_parquet(lab.out / "scores.parquet").select("incident", pl.col("score") > 0.9).rows() == [
        (alert.id, True)
    ]


def test_text_stays_one_zeek_field():
    assert [escape(text) for text in ("a\tb\n\\", "-", "(empty)", "-a")] == [
        r"a\x09b\x0a\\",
        r"\x2d",
        r"\x28empty)",
        "-a",
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_other_users_cannot_read_results(office):
    assert {path.stat().st_mode & 0o077 for path in (office[1], *office[1].iterdir())} == {0}


@pytest.mark.parametrize("ours_first", [False, True])
def test_a_file_that_we_did_not_write_is_never_replaced(lab, ours_first):
    lab.out.mkdir()
    if ours_first:
        lab.analyze(scan([1]))
    (lab.out / "conn.log").write_text("Zeek's")
    before = {path: path.read_bytes() for path in lab.out.rglob("*") if path.is_file()}
    with pytest.raises(NetSentinelError, match=r"conn\.log was not written by NetSentinel"):
        lab.analyze(scan([1]))
    assert {path: path.read_bytes() for path in lab.out.rglob("*") if path.is_file()} == before


def test_another_inputs_results_are_replaced_only_when_told(lab):
    lab.analyze(scan([1]), scores=True)
    lab.input.write_bytes(pcap(scan([1, 2])))  # the same capture, grown
    assert analyze(lab.input, lab.out).intake.flows == 2
    assert not (lab.out / "scores.parquet").exists()
    for ports in ([3, 4, 5], [1]):
        lab.input.write_bytes(pcap(scan(ports)))
        with pytest.raises(NetSentinelError, match="results of another input"):
            analyze(lab.input, lab.out)
    assert analyze(lab.input, lab.out, overwrite=True).intake.flows == 1


def test_the_input_is_never_replaced(lab):
    lab.analyze(scan([1]))
    with pytest.raises(NetSentinelError, match="is one of the results"):
        analyze(lab.out / "conn.log", lab.out, overwrite=True)


def test_an_interrupted_run_leaves_the_earlier_results(lab):
    def interrupt(_done):
        raise KeyboardInterrupt

    lab.analyze(scan([1]))
    before = {path: path.read_bytes() for path in lab.out.rglob("*") if path.is_file()}
    with pytest.raises(KeyboardInterrupt):
        lab.analyze(scan([2]), progress=interrupt)
    assert {path: path.read_bytes() for path in lab.out.rglob("*") if path.is_file()} == before
