"""The review server, over loopback."""

import csv
import http.client
import io
import json
import re
import signal
import subprocess
import sys
from urllib.parse import urlencode, urlsplit

import pytest
from commands import run
from hostile import FORMULA, hostile_traffic
from live_logs import append, header, row, scan_rows
from sensors import Sensor, id_of, until
from traffic import CLIENT, SERVER, host, scan, tcp
from visitor import Visitor

from netsentinel import analyze
from netsentinel.review import pages
from netsentinel.store import Store, ranking

SCAN = scan(range(1, 301))


@pytest.fixture
def office(sample, tmp_path):
    """A visitor, and the sample's incidents by their first source."""
    incidents = analyze(sample, state=tmp_path).incidents
    return Visitor(tmp_path), {each.source or "flood": each.id for each in incidents}


def test_filters_narrow_the_list(office, monkeypatch):
    visitor, ids = office
    assert visitor.listed() == list(ids.values())
    assert visitor.listed(level="lead") == [ids["198.51.100.7"]]
    assert visitor.listed(behaviour="port-scan", level="alert") == [ids["10.1.1.23"]]
    assert visitor.listed(since="2026-01-05T09:16", until="2026-01-05T09:18") == [ids["flood"]]
    assert set(visitor.listed("host", host="10.1.2.80")) == {ids["flood"], ids["198.51.100.7"], ids["10.1.1.27"]}
    assert "No incident matches" in visitor.get(host="10.9.9.9")
    monkeypatch.setattr(pages, "PAGE", 3)
    assert visitor.listed() + visitor.listed(page=2) == list(ids.values())


def test_an_incident_leads_to_its_neighbours(office):
    visitor, ids = office
    first, second, third, _ = ids.values()
    assert re.findall(r'incidents/(\w+)" data-key="[jk]"', visitor.get(f"incidents/{second}")) == [first, third]
    visitor.post(f"incidents/{second}/label", verdict="benign")
    assert re.findall(r'incidents/(\w+)" data-key="[jk]"', visitor.get(f"incidents/{second}")) == [first, third]


def test_a_malicious_lead_rises_above_the_other_leads_at_once(lab, monkeypatch):
    faint = [p for n in range(4) for p in scan(range(1, 20 - n), pace=20, client=host(n), server=f"10.{n + 1}.0.1")]
    alert, *leads, last = ids = [each.id for each in lab.analyze(SCAN + faint).incidents]
    visitor = Visitor(lab.out)
    visitor.post(f"incidents/{last}/label", verdict="malicious")
    assert len(leads) == 3 and visitor.listed() == [alert, last, *leads]
    assert "It is number 2 in the whole list" in visitor.get(labelled=last)
    assert re.findall(r'incidents/(\w+)" data-key="[jk]"', visitor.get(f"incidents/{last}")) == [alert, leads[0]]
    assert [row["id"] for row in csv.DictReader(io.StringIO(visitor.get("incidents.csv")))] == visitor.listed()
    for size in (1, 2, 3):
        monkeypatch.setattr(pages, "PAGE", size)
        assert [id for page in range(1, 7) for id in visitor.listed(page=page)] == [alert, last, *leads]
        monkeypatch.setattr(ranking, "AT_ONCE", size)
        listed = json.loads(run("incidents", "--json", "--limit", "4", "--state", lab.out).stdout)
        assert [each["id"] for each in listed] == [alert, last, *leads[:2]]
    monkeypatch.undo()
    visitor.undo(*visitor.labels())
    assert visitor.listed() == ids


def test_a_label_shows_what_it_moved_and_is_undone_once(office):
    visitor, ids = office
    scanner, trust = ids["10.1.1.23"], visitor.get("detectors")
    visitor.post(f"incidents/{scanner}/label", verdict="malicious")
    back = visitor.post(
        f"incidents/{scanner}/label", verdict="benign", note="Ours", back="/secret/?level=alert&undone=x"
    )
    assert back.location == f"/secret/?level=alert&labelled={scanner}"
    moved = visitor.get(labelled=scanner)
    assert 'class="fell"' in moved and "198.51.100.7 probed" in moved[moved.index('class="others"') :].split("</dd>")[0]
    assert scanner not in visitor.listed() and visitor.listed(show="benign") == [scanner]
    assert scanner in visitor.listed("host", host="10.1.1.23") and "Ours" in visitor.get("labels")
    assert visitor.get("detectors") != trust

    (label,) = visitor.labels()
    visitor.undo(label)
    assert "earlier malicious label stands again" in visitor.get(undone=scanner)
    visitor.undo(label, status=409)
    assert [each.verdict for each in visitor.labels()] == ["malicious"] and scanner in visitor.listed()
    visitor.undo(*visitor.labels())
    assert visitor.get("detectors") == trust and "stands again" not in visitor.get(undone=scanner)


def test_an_allowlist_entry_holds_however_the_incident_grows(lab):
    (incident,) = lab.analyze(SCAN).incidents
    visitor, grown = Visitor(lab.out), scan(range(1, 5001), pace=0.005) + scan(range(1, 301), 90, client="10.0.0.2")
    visitor.post(f"incidents/{incident.id}/allow", src=CLIENT, dst=SERVER, reason="Our scanner")
    result = lab.analyze(grown)
    assert [each.source for each in result.incidents] == ["10.0.0.2"] and result.allowed == {"Our scanner": 5000}
    assert "Our scanner" in visitor.get("labels")
    assert "with an allowlist entry: Our scanner" in run("incidents", "--labels", "--state", lab.out).stdout

    visitor.undo(*visitor.labels())
    assert {each.source for each in lab.analyze(grown).alerts} == {CLIENT, "10.0.0.2"}


def test_an_allowlist_entry_hides_nothing_after_its_last_day(lab):
    (incident,) = lab.analyze(SCAN).incidents
    Visitor(lab.out).post(f"incidents/{incident.id}/allow", src=CLIENT, until="2023-11-15", reason="A test")
    assert lab.analyze(SCAN).incidents == []
    assert [each.source for each in lab.analyze(scan(range(1, 301), time=7 * 86400)).alerts] == [CLIENT]


def test_a_running_daemon_takes_up_an_allowlist_entry(tmp_path):
    log = tmp_path / "conn.log"
    log.write_text(header())
    with Sensor(tmp_path, "--follow", log) as sensor:
        append(log, scan_rows(0, 0) + row(1000, time=100))
        (alert,) = until(sensor.alerts)
        visitor = Visitor(sensor.out)
        assert visitor.listed() == [id_of(alert)] and "Ports over time" in visitor.get(f"incidents/{id_of(alert)}")
        visitor.post(f"incidents/{id_of(alert)}/allow", src=CLIENT, reason="Our scanner")
        until(lambda: "Using 1 label" in sensor.console())
        grown, other = scan_rows(2000, 9000, count=5000), scan_rows(8000, 9100, src="10.0.0.2")
        append(log, grown + other + row(9000, time=9200))
        until(lambda: sensor.alerts()[1:])
        sensor.stop()
    assert [each["src_ip"] for each in sensor.alerts()] == [CLIENT, "10.0.0.2"]
    assert visitor.listed() == [id_of(sensor.alerts()[1])]


def test_allowing_an_incident_brings_up_no_other_in_its_place(office, sample):
    visitor, ids = office
    for id in ids.values():
        form = visitor.get(f"incidents/{id}").split('id="allow"')[1]
        visitor.post(
            f"incidents/{id}/allow", reason="Known", **dict(re.findall(r'name="(src|dst|port)" value="(.*?)"', form))
        )
        left = analyze(sample, state=visitor.state).incidents
        allowed = {label.about for label in visitor.labels()}
        assert [each.sentence for each in left if each.id not in ids.values()] == []
        assert {each.id for each in left} == set(ids.values()) - allowed


def test_mistakes_are_named_and_change_nothing(office):
    visitor, ids = office
    path = f"incidents/{ids['flood']}"
    assert "whole network" in visitor.post(f"{path}/allow", 400, reason="All", port="80").text
    assert "dst: " in visitor.post(f"{path}/allow", 400, reason="Typo", dst="10.1.2").text
    assert "reason: " in visitor.post(f"{path}/allow", 400, reason=" ", dst="10.1.2.80").text
    assert "end before" in visitor.post(f"{path}/allow", 400, reason="Old", dst="10.1.2.80", until="2026-01-04").text
    visitor.post(f"{path}/label", 400, verdict="perhaps")
    visitor.get(f"{path}/label", 405, verdict="benign")
    assert "no incident 0000" in visitor.get("incidents/0000", 404)
    for wrong in ({"since": "yesterday"}, {"page": "0"}, {"page": "9" * 30}, {"level": "high"}):
        visitor.get("", 400, **wrong)
    assert visitor.labels() == []
    assert visitor.post(f"{path}/label", verdict="benign", back="//example.com/").location.startswith("/secret/?")


def test_a_spreadsheet_runs_nothing_in_the_export(lab):
    incident = lab.analyze(hostile_traffic()).incidents[0]
    visitor = Visitor(lab.out)
    visitor.post(f"incidents/{incident.id}/label", verdict="malicious", note=FORMULA + "\r\n=2")
    text = visitor.get("incidents.csv")
    first, *_ = rows = list(csv.DictReader(io.StringIO(text)))
    assert any(each["names"].startswith("'=1+1") for each in rows)
    assert first["id"] == incident.id and first["note"] == "'=1+1;'@sum(1)\\r\\n=2"
    for delimiter in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_the_command_serves_only_its_own_pages_with_its_token(lab):
    (incident,) = lab.analyze(SCAN).incidents
    command = [sys.executable, "-m", "netsentinel", "review", "--state", lab.out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = urlsplit(server.stdout.readline().split()[1])

            def ask(path, **headers):
                """The statuses of reading and of labelling."""
                headers = {name.replace("_", "-"): value for name, value in headers.items()}
                headers["Content-Type"], statuses = "application/x-www-form-urlencoded", []
                for method, page in (("GET", ""), ("POST", f"incidents/{incident.id}/label")):
                    connection = http.client.HTTPConnection(url.netloc)
                    connection.request(method, path + page, urlencode({"verdict": "benign"}), headers)
                    statuses.append(connection.getresponse().status)
                    connection.close()
                return statuses

            assert url.hostname == "127.0.0.1"
            for path in ("/", "/wrong/", f"{url.path[:-2]}/", "/%C3%A9/"):
                assert ask(path) == [403, 403]
            for name in ("example.com", f"example.com:{url.port}", "127.0.0.1.example.com", ""):
                assert ask(url.path, Host=name) == [403, 403]
            for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
                assert ask(url.path, Origin=origin) == [403, 403]
            for site in ("cross-site", "same-site"):
                assert ask(url.path, Sec_Fetch_Site=site) == [403, 403]
            assert Visitor(lab.out).labels() == []
            assert ask(url.path, Host="localhost:9000", Origin="http://localhost:9000") == [200, 303]
            assert "address already in use" in run("review", "--state", lab.out, "--port", url.port).stderr
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.wait() == 0 and "Traceback" not in server.stderr.read()


def test_no_page_can_be_framed_or_pass_its_address_on(office):
    visitor, _ = office
    for path in ("/secret/", "/secret/missing", "/secret/incidents.csv", "/secret/static/review.js", "/wrong/"):
        with visitor.client.get(path) as response:
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
            assert response.headers["Referrer-Policy"] == "same-origin"
            assert response.headers.getlist("Cache-Control") == ["no-store"] and "Set-Cookie" not in response.headers


def test_it_needs_a_state_folder_and_an_address(tmp_path):
    assert "nothing is stored" in run("review", "--state", tmp_path).stderr
    assert "not an address" in run("review", "--state", tmp_path, "--host", "é..x").stderr
    with Store(tmp_path, create=True):
        visitor = Visitor(tmp_path)
    assert "Nothing to review" in visitor.get() and "Nothing is in doubt" in visitor.get("queue")


@pytest.mark.parametrize(("network", "victim"), [("100.64.0.0", SERVER), ("fd00::", "2001:db8::1")])
def test_every_source_of_a_flood_has_it_on_its_page(lab, network, victim):
    frames = (tcp(host(n, network), 40_000, victim, 80, "S") for n in range(3000))
    (flood,) = lab.analyze([(n / 1000, frame) for n, frame in enumerate(frames)]).incidents
    visitor = Visitor(lab.out)
    found = [visitor.listed("host", host=host(n, network)) for n in (17, 1500, 2999, 3000)]
    assert found == [[flood.id]] * 3 + [[]]
