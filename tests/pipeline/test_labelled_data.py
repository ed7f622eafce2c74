"""The default settings on public traffic. benchmarks/detection.py prints the figures that these tests guard."""

import csv
import functools
import gzip
import re

import pytest

from netsentinel import analyze
from netsentinel.store import Store

BEHAVIOURS = {
    "scan": "port-scan",
    "flood": "flood",
    "amplif": "flood",
    "guess": "password-guessing",
    "DNS": "dns-tunnel",
}


@pytest.fixture(scope="module")
def campus(shared):
    import detection  # it reads the shared folder

    return detection


@pytest.fixture(scope="module")
def day(campus):
    return campus.variations.read_day(campus.CAMPUS)


@pytest.fixture
def trial(campus, tmp_path):
    return functools.partial(campus.Trial, tmp_path)


def test_each_public_capture_gives_its_one_alert_or_none(shared):
    folder = shared / "labelled/captures"
    cases = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(cases) == 13
    for case in cases:
        result = analyze(folder / case["file"])
        found = [(each.behaviour, {each.source or f"many ({each.sources}", each.target}) for each in result.alerts]
        hosts = {" ".join(case["attackers"].split()[:2]), case["victims"]}
        expected = [(behaviour, hosts) for word, behaviour in BEHAVIOURS.items() if word in case["kind"]]
        assert found == expected, case["file"]
        assert [lead.behaviour for lead in result.leads] == ["beacon"] * ("beacon" in case["kind"]), case["file"]


@pytest.mark.parametrize("seed", [None, 1])
def test_the_campus_day(campus, day, trial, seed):
    _, grade = trial(campus.variations.reshuffled(day, seed) if seed else day).grade()
    assert (grade["alerted"], grade["true_alerts"], grade["false_alerts"]) == (10, 10, 0)
    assert grade["false_leads"] <= 15
    assert 1 - grade["auc"] <= min(0.015, (1 - grade["best_learned_auc"]) / 2)


def test_twenty_labels_from_the_morning_improve_the_afternoon(campus, day, trial):
    assert campus.cut_by_labels(trial, day, seeds=1) >= 0.25


def test_false_incidents_that_are_labelled_do_not_come_back(campus, day, trial):
    false, back, (alerted, *_) = campus.second_day(trial, day)
    assert (false > 0, back, alerted) == (True, 0, 10)


def test_many_benign_hosts_are_quiet_with_or_without_replies(campus, day, tmp_path):
    variations = campus.variations
    copies = list(variations.copies(day, 70))
    for flows in (copies, map(variations.without_replies, copies)):
        result = analyze(variations.write_log(tmp_path / "conn.log", flows))
        assert result.alerts == []
        assert len(result.leads) <= 25
    assert result.unknown > 100_000


def test_both_controllers_are_named_and_no_time_server(shared):
    (alert,) = analyze(shared / "labelled/zeek/iot23-8").alerts
    assert set(re.findall(r"[\d.]{7,}", alert.sentence)) == {"192.168.100.113", "128.185.250.50", "178.128.185.250"}


def test_an_inbound_beacon_stands_out_of_the_internets_noise(shared):
    incidents = analyze(shared / "labelled/zeek/rita-rotated").incidents
    assert next(each.source for each in incidents if each.behaviour == "beacon") == "73.54.23.243"


@pytest.mark.parametrize("name", ["ctu-benign-2023-02-20", "ctu-normal-7-p2p"])
def test_a_benign_host_gives_no_alert(shared, name):
    assert analyze(shared / "labelled/zeek" / name).alerts == []


@pytest.mark.parametrize("flags", [True, False], ids=["with local flags", "without"])
@pytest.mark.parametrize("name", ["ctu-mixed-008", "ctu-mixed-010"])
def test_an_open_address_gives_a_summary_a_day(shared, lab, name, flags):
    log = gzip.decompress((shared / "labelled/zeek" / name / "conn.log.labeled.gz").read_bytes())
    result = lab.analyze(log if flags else re.sub(rb"\t[TF]\t[TF]\t", b"\t-\t-\t", log))
    assert len(result.alerts) <= 2
    assert [lead.behaviour for lead in result.leads].count("background") == 2  # it runs over midnight
    assert re.search("Zeek's local flags" if flags else r"from the traffic 147\.32\.8[13]\.0/24$", result.home)


def test_an_attack_labelled_benign_does_not_return_under_another_name(campus, day, trial):
    first = trial(day)
    with Store(first.out / "state") as store:
        for incident in first.result.incidents:
            store.labels.give(incident.id, malicious=False)
    assert [each.sentence for each in trial(day, state=first.out / "state").result.incidents] == []
