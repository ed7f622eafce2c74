"""report.html, and the data behind its pictures."""

import re
import subprocess
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from attacks import ATTACKS
from days import conn_log, noise, office
from hypothesis import given
from hypothesis import strategies as st
from receivers import program
from traffic import START, browsing, exchange, host, pcap, scan, syn_flood

from netsentinel import analyze
from netsentinel.incidents.histogram import MAX_BINS, Histogram
from netsentinel.inputs import Inputs
from netsentinel.pipeline import checkpoint
from netsentinel.pipeline.stages import Pipeline
from netsentinel.rules.loader import load_rules
from netsentinel.settings.model import Settings
from netsentinel.store.codec import encode
from netsentinel.views.charts import chart_of
from netsentinel.views.pivots import pivots

KINDS = {
    "beacon": "gaps",
    "upload": "bytes",
    "spreading": "hosts",
    "guessing from a botnet": "flows",
    "scan spread over many sources": "ports",
    "dns tunnel with a port for each query": "packets",
}


def page(lab):
    return (lab.out / "report.html").read_text(encoding="utf-8")


def points(mark):
    return np.array(re.findall(r"M([\d.]+) ([\d.]+)", mark.path), float)


def test_it_holds_every_incident_worst_first_and_loads_nothing(lab, sample):
    incidents = analyze(sample, lab.out).incidents
    html = page(lab)
    assert re.findall(r'<article [^>]* id="(\w+)"', html) == [each.id for each in incidents]
    for incident in incidents:
        assert incident.sentence in html and incident.samples[-1].uid in html and incident.definition.attack in html
    assert "22/tcp, 139/tcp, 445/tcp" in " ".join(html.split())
    assert "5,998 flows, 14,974 packets" in html
    assert not re.search(r"<script|<link|<img|\bsrc=|url\(|@import", html)
    assert (lab.out / "report.html").stat().st_mode & 0o077 == 0


def test_a_clean_capture_says_so_and_what_was_left_out(lab):
    lab.analyze(pcap([*browsing(20), (3, bytes(60))])[:-9])
    assert all(text in page(lab) for text in ("Nothing found", "1 not IP", "the file is cut off"))


def test_a_long_list_is_cut_and_counted_and_can_still_be_mailed(lab):
    ends = [{"client": host(n), "server": host(256 * n, "10.1.0.0")} for n in range(105)]
    lab.analyze([p for who in ends for p in scan(range(1, 301), script=">S", **who)])
    assert page(lab).count("<article") == 100 and "the worst 100 of 105" in page(lab)
    assert (lab.out / "report.html").stat().st_size < 2_000_000


@pytest.mark.parametrize("name", KINDS)
def test_each_behaviour_has_its_picture(lab, name):
    (alert,) = lab.analyze(conn_log(ATTACKS[name][0]() + office())).alerts
    assert alert.picture.kind == KINDS[name] and chart_of(alert).title in page(lab)
    assert "nan" not in " ".join(mark.path for mark in chart_of(alert).marks)


def test_a_scans_dots_lie_where_its_probes_did(lab):
    (alert,) = lab.analyze(scan(range(2, 2000, 2)) + exchange(">S <SA >R", 4.5, port=901)).alerts
    chart = chart_of(alert)
    failed, answered = (np.unique(points(mark), axis=0) for mark in chart.marks)
    assert np.corrcoef(failed.T)[0, 1] > 0.999 and np.ptp(failed[:, 0]) > 90
    assert answered[:, 1] * chart.up.high / 100 == pytest.approx([901], rel=0.001)


def test_a_rate_is_set_against_the_hosts_earlier_one(lab):
    usual = [p for n in range(120) for p in exchange(">S <SA >A >FA <FA >A", n / 2, sport=2000 + n)]
    (alert,) = lab.analyze(usual + browsing(60) + syn_flood(4000, time=60)).alerts
    assert alert.picture.values.sum() == 4000
    assert alert.picture.usual == pytest.approx(2, rel=0.05) and alert.picture.limit == 100


def test_a_beacons_gaps_are_its_own_among_many(lab):
    (alert,) = lab.analyze(conn_log(ATTACKS["beacon from many hosts"][0]() + office())).alerts
    assert set(alert.picture.values[0]) == {120_000_000} and sum(link.share for link in alert.picture.links) > 0.999


def test_pictures_depend_on_neither_batch_size_nor_checkpoints(tmp_path):
    (tmp_path / "conn.log").write_bytes(
        conn_log([row for name in KINDS for row in ATTACKS[name][0]()] + noise(4) + office(4))
    )

    def pictures(size, stop=None):
        pipeline, found = Pipeline(load_rules(), Settings()), []
        with Inputs(tmp_path / "conn.log", size) as source:
            for number, batch in enumerate(source):
                if number == stop:
                    found += [news.incident for news in pipeline.news() if news.over]
                    checkpoint.save(tmp_path, pipeline, {})
                    checkpoint.restore(tmp_path, pipeline := Pipeline(load_rules(), Settings()))
                pipeline.feed(batch)
        return {each.id: encode(each.picture) for each in found + pipeline.incidents()}

    whole = pictures(30_000)
    assert len(whole) >= 3 and pictures(211, stop=15) == whole


@given(st.lists(st.lists(st.integers(0, 10**15) | st.integers(0, 10**7), min_size=1), min_size=1))
def test_a_histogram_counts_all_in_few_bins_in_any_order(parts):
    piecemeal, at_once, times = Histogram(), Histogram(), [time for part in parts for time in part]
    for part in parts:
        piecemeal.add(np.array(part), np.ones(len(part)))
    at_once.add(np.array(times), np.ones(len(times)))
    assert (piecemeal.width, piecemeal.sums.tolist()) == (at_once.width, at_once.sums.tolist())
    assert len(at_once.times) <= MAX_BINS
    counts = Counter(dict(zip(at_once.times.tolist(), at_once.sums[0], strict=True)))
    assert +counts == Counter(time - time % at_once.width for time in times)


@pytest.mark.parametrize("client, server", [("10.0.0.1", "10.0.1.1"), ("2001:db8::1", "2001:db8::2")])
def test_the_filters_find_its_traffic(lab, client, server):
    attack, who = scan(range(1, 301), time=5, client=client, server=server), {"client": client, "server": server}
    (alert,) = lab.analyze(attack + browsing(20) + exchange(">S <SA >A", 900, **who)).alerts

    def lines(*command):
        return len(subprocess.run(command, cwd=lab.out, capture_output=True, check=True).stdout.splitlines())

    assert lines(program("tshark"), "-nr", lab.input, "-Y", pivots(alert)["Wireshark"]) == 600
    assert lines("sh", "-c", pivots(alert)["Zeek"]) == 300
    one_port = pivots(replace(alert, port=80))
    assert lines(program("tshark"), "-nr", lab.input, "-Y", one_port["Wireshark"]) == 2
    assert lines("sh", "-c", one_port["Zeek"]) == 1
    assert f"earliest={START + 5} " in one_port["Splunk"] and '>= "2023-11-14T22:13:25Z"' in one_port["Elastic"]


def test_the_filters_name_each_of_a_few_targets(lab):
    attack = [p for n in range(3) for p in scan(range(1, 301), time=n, server=host(n, "10.0.1.1"))]
    (alert,) = lab.analyze(attack + exchange(">S <SA >A >FA <FA >A", 2, server="192.0.2.1")).alerts
    found = subprocess.check_output([program("tshark"), "-nr", lab.input, "-Y", pivots(alert)["Wireshark"]])
    assert alert.targets == 3 and len(found.splitlines()) == len(attack)
    assert len(subprocess.check_output(pivots(alert)["Zeek"], shell=True, cwd=lab.out).splitlines()) == 900
