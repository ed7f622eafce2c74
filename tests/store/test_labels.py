"""Analyse, label, analyse again: all through the command line."""

import json
import subprocess
import sys

import pytest
from commands import run
from traffic import CLIENT, SERVER, exchange, host, pcap, read_log, scan

from netsentinel import analyze

SCAN = scan(range(1, 301))
FAINT = scan(range(1, 17), pace=20)
SWEEP = [p for n in range(1, 200) for p in exchange(">S", 7200 + n / 10, server=host(n, "10.0.7.0"), port=445)]


class User:
    def __init__(self, lab):
        self.lab = lab

    def analyze(self, traffic, *options):
        self.lab.input.write_bytes(pcap(traffic))
        result = run("analyze", self.lab.input, "-o", self.lab.out, "--overwrite", *options)
        assert result.exit_code == 0, result.output
        return result.stdout

    def run(self, *arguments):
        return run(*arguments, "--state", self.lab.out)

    def incidents(self, *options):
        return json.loads(self.run("incidents", "--json", *options).stdout)

    def paged(self):
        events = map(json.loads, (self.lab.out / "eve.json").read_text().splitlines())
        return [(event["src_ip"], event["alert"]["metadata"]["netsentinel_behaviour"][0]) for event in events]

    def label_only_incident(self, traffic, *verdict):
        self.analyze(traffic)
        (incident,) = self.incidents()
        assert self.run("label", incident["id"][:5], *verdict).exit_code == 0
        return incident["id"]


@pytest.fixture
def user(lab):
    return User(lab)


def test_a_benign_incident_is_gone_and_counted_until_the_label_is_undone(user):
    id = user.label_only_incident(SCAN, "benign", "--note", "our scanner")
    assert user.incidents() == []
    summary = user.analyze(SCAN)
    assert "Nothing found" in summary and "1 applied; benign ones kept 2" in summary and user.paged() == []
    assert "hide 1 incident" in user.run("incidents").stdout
    assert [(each["about"], each["note"]) for each in user.incidents("--labels")] == [(id, "our scanner")]
    assert user.incidents(id)["hidden"]
    assert "Took back the benign label" in user.run("label", id, "--undo").stdout
    assert [each["id"] for each in user.incidents()] == [id]
    assert id in user.analyze(SCAN) and user.paged() == [(CLIENT, "port-scan")]


def test_a_label_covers_the_next_day_but_not_the_hosts_other_behaviours(user):
    user.label_only_incident(SCAN, "benign")
    user.analyze(SWEEP + scan(range(1, 301), time=86_400))
    assert user.paged() == [(CLIENT, "host-sweep")]


def test_it_returns_when_it_has_grown_threefold(user):
    id = user.label_only_incident(SCAN, "benign")
    assert "Nothing found" in user.analyze(scan(range(1, 801)))
    user.analyze(scan(range(1, 1001)))
    assert user.paged() == [(CLIENT, "port-scan")]
    assert [each["level"] for each in user.incidents()] == ["alert"]
    assert user.incidents(id)["label"]["label"] == "benign"


@pytest.mark.parametrize("ports", [60, 300])
def test_one_wrong_label_does_not_blind_the_panel(user, ports):
    user.label_only_incident(scan(range(1, ports)), "benign")
    user.analyze(scan(range(1, ports), client="10.0.0.2"))
    assert user.paged() == [("10.0.0.2", "port-scan")]


def test_a_malicious_label_makes_a_lead_an_alert(user):
    id = user.label_only_incident(FAINT, "malicious")
    assert user.paged() == []
    user.analyze(FAINT)
    assert [(each["id"], each["level"]) for each in user.incidents()] == [(id, "alert")]


def test_a_results_folder_that_was_named_as_the_state_keeps_its_labels(user):
    user.analyze(SCAN, "--state", user.lab.out)
    user.run("label", user.incidents()[0]["id"], "benign")
    assert "Nothing found" in user.analyze(SCAN)


def test_a_label_outlives_a_change_of_rules(user, tmp_path):
    user.label_only_incident(SCAN, "benign")
    (tmp_path / "settings.yaml").write_text("disable: port-scan")
    user.analyze(SCAN, "--config", tmp_path / "settings.yaml")
    (tmp_path / "settings.yaml").write_text("panels: {scan: {learned: [midas]}}")
    assert "Nothing found" in user.analyze(SCAN, "--config", tmp_path / "settings.yaml")


def test_a_label_moves_trust_at_once(user):
    def trust():
        return {each["member"]: each for each in user.incidents("--trust") if each["panel"] == "scan"}

    user.analyze(FAINT)
    (lead,), before = user.incidents(), trust()
    user.run("label", lead["id"], "benign")
    assert trust()["failed"]["say"] < before["failed"]["say"]
    assert (before["failed"]["with_labels"], trust()["failed"]["with_labels"]) == (None, 0)
    user.run("label", lead["id"], "--undo")
    assert trust() == before


def test_one_look_alike_is_asked_about_for_all(user):
    hosts = [{"client": host(n, "10.0.3.0"), "server": host(n, "10.0.4.0")} for n in range(1, 5)]
    user.analyze([p for who in hosts for p in scan(range(1, 17), pace=20, **who)] + SWEEP)
    (asked,) = (each for each in user.incidents("--teach") if each["behaviour"] == "port-scan")
    assert "3 other unlabelled incidents look like it" in asked["why"]
    user.run("label", asked["id"], "malicious")
    assert asked["id"] not in user.run("incidents", "--teach").stdout


def test_an_incident_is_explained_and_its_note_stays_text(user):
    id = user.label_only_incident(SCAN, "malicious", "--note", "a\x1b[2Jb")
    text = user.run("incidents", id[:3].upper()).stdout
    assert all(part in text for part in ("Vulnerability scanners", f"{CLIENT}:40000 > {SERVER}:1\n", r"a\x1b[2Jb"))


def test_what_is_not_there_is_named(user):
    assert "nothing is stored in" in user.run("incidents").stderr
    user.analyze(SCAN)
    assert "there is no incident *" in user.run("label", "*", "benign").stderr
    assert "has no label" in user.run("label", user.incidents()[0]["id"], "--undo").stderr
    assert user.run("label", "abc").exit_code == user.run("incidents", "abc", "--trust").exit_code == 2


def test_listing_and_labelling_do_without_numpy(user):
    user.analyze(SCAN)
    for arguments in (["incidents"], ["incidents", "--teach"], ["label", user.incidents()[0]["id"], "benign"]):
        command = [sys.executable, "-X", "importtime", "-m", "netsentinel", *arguments, "--state", user.lab.out]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert "sqlite3" in imports and "numpy" not in imports


@pytest.fixture
def uid(user):
    user.analyze(SCAN)
    return max(read_log(user.lab.out / "conn.log"), key=lambda row: row["ts"])["uid"]


def test_labels_on_flows_apply_to_that_very_run_and_last(user, uid, tmp_path):
    (tmp_path / "labels.csv").write_text(f"\ufeffUID;Label\r\n{uid}; Benign\r\nCnone;malicious\r\nClater;\r\n")
    summary = user.analyze(SCAN, "--labels", tmp_path / "labels.csv")
    assert "Nothing found" in summary and "1 uid not in the input: Cnone" in summary
    assert "Nothing found" in user.analyze(SCAN) and user.incidents() == []
    user.run("label", uid, "--undo")
    assert "1 alert" in user.analyze(SCAN)


def test_only_a_new_uid_needs_a_second_reading(user, uid, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text(f"uid,label\n{uid},benign\n")
    command = [sys.executable, "-m", "netsentinel", "analyze", "-", "--labels", labels, "--state", user.lab.out]
    assert b"a pipe cannot be" in subprocess.run(command, input=pcap(SCAN), capture_output=True).stderr
    assert analyze(user.lab.input, state=user.lab.out, labels=labels).incidents == []
    assert b"Nothing found" in subprocess.run(command, input=pcap(SCAN), capture_output=True).stdout
    labels.write_text(f"uid,label\n{uid},malicious\n")
    assert b"1 alert" in subprocess.run(command, input=pcap(SCAN), capture_output=True).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("uid,label\nCa,benign\nCb,evil\n", "line 3: label is 'evil', not benign or malicious"),
        ("uid,label\nCa,benign\nCa,malicious\n", "line 3: Ca is labelled both"),
        ("uid,label\nCa,benign\n,benign\n", "line 3: uid is empty"),
        ("id,label\nCa,benign\n", "there is no column uid"),
        ("Ca,benign\nCb,benign\n", "the header is missing"),
    ],
)
def test_a_bad_file_of_labels_is_named(sample, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    result = run("analyze", sample, "--labels", tmp_path / "labels.csv", "-o", tmp_path / "out")
    assert f"labels.csv: {message}" in result.stderr and not (tmp_path / "out").exists()
