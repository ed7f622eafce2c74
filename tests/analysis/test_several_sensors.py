"""Several sensors in one analysis, on one machine."""

import json
import re
import sys
from subprocess import PIPE, Popen

import jsonschema
import polars as pl
import pytest
from commands import run
from receivers import settings_file
from traffic import CLIENT, SERVER, SESSION, exchange, pcap, read_log, scan
from visitor import Visitor

from netsentinel import NetSentinelError, analyze
from netsentinel.inputs.sensors import in_arguments
from netsentinel.store import Query, Store
from netsentinel.store.sightings import widely_seen

STRANGER, PORTS = "203.0.113.9", range(1, 301)
TRAFFIC = {
    "hq": scan(PORTS, client=STRANGER) + scan(PORTS, 2000, server="10.0.1.2"),
    "branch": scan(PORTS, 9000, client=STRANGER, server="10.2.0.1"),
    "lab": exchange(SESSION),
}


@pytest.fixture
def sites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, packets in TRAFFIC.items():
        (tmp_path / "archive" / name / "2023-11-14").mkdir(parents=True)
        (tmp_path / "archive" / name / "2023-11-14" / "a.pcap").write_bytes(pcap(packets))
    return {name: tmp_path / "archive" / name for name in TRAFFIC}


def stored(state="out"):
    with Store(state) as store:
        return [each.incident for each in store.incidents.find()]


def test_each_sensor_gives_what_it_gives_alone(sites, tmp_path):
    result = analyze(sites, "out", scores=True)
    assert sorted((each.sensor, each.source) for each in result.alerts) == [
        ("branch", STRANGER), ("hq", CLIENT), ("hq", STRANGER)
    ]  # fmt: skip
    assert stored() == result.incidents and result.intake.flows == 901
    for name, path in sites.items():
        alone = analyze({name: path}, name, scores=True)
        assert alone.incidents == [each for each in result.incidents if each.sensor == name]
        assert (tmp_path / name / "conn.log").read_bytes() == (tmp_path / "out" / f"conn.{name}.log").read_bytes()
        assert pl.read_parquet(f"{name}/scores.parquet").equals(pl.read_parquet(f"out/scores.{name}.parquet"))


def test_the_same_subject_is_shown_together(sites, tmp_path):
    printed = run("analyze", "--sensors", *sites.values(), "-o", "out").stdout
    ids = {each.sensor: each.id for each in stored() if each.source == STRANGER}
    (together,) = re.findall(r"(?m)^same +(\S+) was seen by 2 sensors\n(.*)\n(.*)\n", printed)
    assert together[0] == STRANGER and {line.split()[0]: line.split()[-1] for line in together[1:]} == ids
    assert "lab: 1 flow, 0 alerts and 0 leads" in printed and printed.count("  at hq  ") == 2

    visitor = Visitor(tmp_path / "out")
    for page in ((tmp_path / "out" / "report.html").read_text(), visitor.get()):
        section = re.search(r"(?s)Seen by several sensors.*?</section>", page)[0]
        assert STRANGER in section and CLIENT not in section and all(id in section for id in ids.values())
    assert ids["branch"] in re.search(r"(?s)Elsewhere.*?</dd>", visitor.get(f"incidents/{ids['hq']}"))[0]
    assert visitor.listed(sensor="branch") == [ids["branch"]]
    assert "The stored sensors are branch, hq" in run("incidents", "--sensor", "brunch", "--state", "out").stdout
    assert (
        json.loads(run("incidents", "--json", "--sensor", "branch", "--state", "out").stdout)[0]["id"] == ids["branch"]
    )


def test_a_private_address_is_not_said_to_be_one_host(sites, tmp_path):
    (tmp_path / "inside.pcap").write_bytes(pcap(scan(PORTS)))
    inputs = [f"hq={sites['hq']}", f"branch={sites['branch']}", "a=inside.pcap", "b=inside.pcap"]
    printed = run("analyze", *inputs, "-o", "out").stdout
    assert re.findall(r"(?m)^(\w+) +(\S+) was seen by (\d)", printed) == [
        ("same", STRANGER, "2"),
        ("maybe", CLIENT, "3"),
    ]
    for page in ((tmp_path / "out" / "report.html").read_text(), Visitor(tmp_path / "out").get()):
        section = re.search(r"(?s)Seen by several sensors.*?</section>", page)[0]
        assert section.index(STRANGER) < section.index(CLIENT) < section.index("may be a different host")


def test_the_store_and_the_result_agree_on_sightings(sites):
    result = analyze(sites | {"twin": sites["hq"]}, "out")
    assert [(each.subject, len(each.incidents)) for each in result.sightings] == [(STRANGER, 3), (CLIENT, 2)]
    with Store("out") as store:
        assert widely_seen(store, Query(), 5) == result.sightings


@pytest.mark.parametrize("allow", [None, {"reason": "Our scanner", "src": [CLIENT]}])
def test_a_label_silences_an_address_at_its_own_sensor_only(sites, allow):
    twins = {"hq": sites["hq"], "twin": sites["hq"]}
    (ours,) = (each for each in analyze(twins, "out").alerts if (each.sensor, each.source) == ("hq", CLIENT))
    with Store("out") as store:
        store.labels.give(ours.id, False, allow=allow)
    assert [each.sensor for each in analyze(twins, "out").alerts if each.source == CLIENT] == ["twin"]


def test_a_label_on_a_flow_acts_wherever_the_flow_is(sites, tmp_path):
    (tmp_path / "other.pcap").write_bytes(pcap(scan(PORTS, 5000, server="10.0.1.2")))
    analyze(sites["hq"], "first")
    uid = read_log(tmp_path / "first" / "conn.log")[-1]["uid"]
    (tmp_path / "labels.csv").write_text(f"uid,label\n{uid},benign\n")
    assert analyze(sites["hq"], state="state", labels="labels.csv").vouched
    named = {"hq": sites["hq"], "twin": sites["hq"], "other": "other.pcap"}
    result = analyze(named, state="state", labels="labels.csv")
    assert [name for name, part in result.sensors.items() if part.vouched] == ["hq", "twin"]


def test_alerts_name_their_sensor(sites, tmp_path, shared):
    config = settings_file(tmp_path, outputs={"copy": {"file": "sent.json"}})
    analyze({"hq": sites["hq"]}, "out", config=config, send=True)
    analyze({"twin": sites["hq"], "lab": sites["lab"]}, "out", config=config, send=True, overwrite=True)
    sent = [json.loads(line)["host"] for line in (tmp_path / "sent.json").read_text().splitlines()]
    assert sent == ["hq", "hq", "twin", "twin"]
    events = [json.loads(line) for line in (tmp_path / "out" / "eve.json").read_text().splitlines()]
    jsonschema.validate(events[0], json.loads((shared / "conformance" / "eve-schema.json").read_text()))
    notices = read_log(tmp_path / "out" / "notice.log")
    assert [event["host"] for event in events] == [row["peer_descr"] for row in notices] == ["twin", "twin"]


def test_analysing_again_replaces_every_sensors_files(sites, tmp_path):
    first = analyze(sites | {"twin": sites["hq"]}, "out")
    assert analyze(sites | {"twin": sites["hq"]}, "out").incidents == first.incidents == stored()
    with pytest.raises(NetSentinelError, match=r"another input \(4 sensors\)"):
        analyze(sites["lab"], "out")
    analyze(sites["lab"], "out", overwrite=True)
    assert [path.name for path in (tmp_path / "out").glob("conn*")] == ["conn.log"]
    (tmp_path / "out" / "conn.hq.log").write_text("Zeek's")
    with pytest.raises(NetSentinelError, match=r"conn\.hq\.log was not written by NetSentinel"):
        analyze(sites, "out", overwrite=True)


def test_a_killed_runs_scratch_folder_is_cleared_and_a_live_ones_is_not(sites, tmp_path):
    script = "import netsentinel, sys; netsentinel.analyze(sys.argv[1], 'out', progress=lambda _: input('begun\\n'))"
    with Popen([sys.executable, "-c", script, sites["hq"]], stdin=PIPE, stdout=PIPE) as other:
        assert other.stdout.readline() == b"begun\n"
        analyze(sites, "out")
        (scratch,) = (tmp_path / "out").glob(".netsentinel-run-*")
        other.kill()
    analyze(sites, "out")
    assert not scratch.exists()


def test_a_sensor_that_saw_nothing_is_warned_of(sites, tmp_path):
    (tmp_path / "idle.pcap").write_bytes(pcap([]))
    result = run("analyze", f"hq={sites['hq']}", "idle=idle.pcap", "-o", "out", "--scores")
    assert result.exit_code == 0 and "Warning: idle.pcap: no flows" in result.stderr and SERVER in result.stdout
    assert "no sensor has any flows" in run("analyze", "a=idle.pcap", "b=idle.pcap").stderr


def test_a_suggested_role_names_its_sensor(sites, tmp_path):
    (tmp_path / "daily.pcap").write_bytes(pcap([each for day in range(3) for each in scan(PORTS, day * 200_000)]))
    assert f"{CLIENT} at depot scans on many days" in run("analyze", f"hq={sites['hq']}", "depot=daily.pcap").stdout


def test_names_in_arguments(sites, tmp_path):
    (tmp_path / "day=1").mkdir()
    assert list(in_arguments(["day=1", "./a=b"])) == [""]
    assert len(in_arguments(["all=archive/*/*/*.pcap"])["all"]) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("hq=archive/hq archive/lab", "write each as NAME=PATH"),
        ("h:q=archive/hq", "h:q cannot be a sensor's name"),
        ("hq=archive/hq HQ=archive/lab", "differ only in case"),
        ("hq=archive/hq lab=absent", "absent: no such file"),
        ("--sensors archive/hq/2023-11-14 archive/lab/2023-11-14", "two sensors would be called 2023-11-14"),
        ("hq=archive/hq lab=archive/lab --resume -o out", "--resume goes on with one sensor"),
        ("archive/hq --resume -o out --cluster local", "leave out --resume or --cluster"),
    ],
)
def test_what_cannot_be_done_is_refused(sites, arguments, cause):
    result = run("analyze", *arguments.split())
    assert result.exit_code == 1 and cause in result.stderr
