"""The integrations in plugins/, with the real programs where they can be had."""

import configparser
import gzip
import json
import re
import socket
import subprocess
from xml.etree import ElementTree

import pytest
import trustme
import zeekscript
from parsezeeklogs import read_zeek
from receivers import (
    ARRIVES_AS,
    HOSTILE,
    PLUGINS,
    OpenSearch,
    Rsyslog,
    ids,
    made_up,
    program,
    raise_alerts,
    settings_file,
    with_outputs,
)
from sensors import Sensor, id_of, until

from netsentinel import analyze
from netsentinel.delivery import courier
from netsentinel.delivery.catalogue import make_output
from netsentinel.delivery.output import event, key
from netsentinel.delivery.service import Delivery
from netsentinel.outputs import notice_log
from netsentinel.settings.configuration import configure
from netsentinel.store import Store
from netsentinel.store.outbox import Outbox


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(courier, "MAX_PAUSE", 0.2)
    with Store(tmp_path / "state", create=True) as store:
        yield store


@pytest.fixture(scope="module")
def office(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("office") / "results"
    return analyze(sample, folder), folder


def is_empty(store):
    return not Outbox(store, "out").after(0)


@pytest.mark.parametrize("framing", ["counted", "newline"])
@pytest.mark.parametrize("scheme", ["udp", "tcp", "tls"])
def test_rsyslog_gets_each_alert_as_one_message_through_an_outage(store, tmp_path, scheme, framing):
    authority, output = None, {"framing": framing}
    if scheme == "tls":
        authority, output = trustme.CA(), output | {"ca": "CAFile", "certificate": "own.pem"}
        authority.issue_cert("sensor").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    with Rsyslog(tmp_path, authority) as rsyslog:
        settings = with_outputs(tmp_path, out=output | {"syslog": f"{scheme}://127.0.0.1:{rsyslog.port}"})
        with Delivery(store.folder, settings) as delivery:
            raise_alerts(store, range(3), sentence=HOSTILE)
            until(lambda: len(rsyslog.ids()) == 3 and is_empty(store))
            rsyslog.kill()
            raise_alerts(store, range(3, 6), sentence=HOSTILE)
            assert "connection refused" in until(lambda: delivery.troubles)["output out"]
            rsyslog.start()
            until(lambda: len(rsyslog.ids()) >= 6 and is_empty(store))
    assert sorted(rsyslog.ids()) == ids(*range(6))
    for priority, version, time, host, app, kind, received in rsyslog.messages():
        assert (priority, version, app, kind) == ("local0.notice", "1", "netsentinel", "alert")
        assert (time, host) == (received["timestamp"].replace("+0000", "+00:00"), socket.gethostname())
        assert received["alert"]["metadata"]["netsentinel_summary"] == [ARRIVES_AS]


def test_rsyslog_refusing_our_lack_of_a_certificate_is_a_failure(store, tmp_path):
    with Rsyslog(tmp_path, trustme.CA()) as rsyslog:
        settings = with_outputs(tmp_path, out={"syslog": f"tls://127.0.0.1:{rsyslog.port}", "ca": "CAFile"})
        with Delivery(store.folder, settings) as delivery:
            raise_alerts(store, [1])
            until(lambda: delivery.troubles or is_empty(store))
    assert not is_empty(store) and not rsyslog.ids()


def test_from_suricata_through_the_sensor_to_rsyslog(sample, tmp_path, monkeypatch):
    """rsyslog is down while the attacks go on, and comes back only after the sensor has been killed."""
    suricata = [program("suricata"), "-c", "suricata.yaml", "-r", "office.pcap", "-l", ".", "-k", "none"]
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    (tmp_path / "office.pcap").write_bytes(gzip.decompress(sample.read_bytes()))
    fragment = (PLUGINS / "suricata/netsentinel.yaml").read_text()
    (tmp_path / "suricata.yaml").write_text(fragment.replace("/run/netsentinel/", ""))
    with (
        Rsyslog(tmp_path) as rsyslog,
        Sensor(tmp_path, "--socket", "eve.sock", "--config", settings_file(tmp_path)) as sensor,
    ):
        rsyslog.kill()
        settings_file(tmp_path, outputs={"siem": {"syslog": f"tcp://127.0.0.1:{rsyslog.port}"}})
        sensor.reload()
        subprocess.run([*suricata, "--runmode", "single"], check=True, capture_output=True)
        until(lambda: len(sensor.alerts()) == 3 and "output siem" in sensor.status())
        sensor.kill()
        rsyslog.start()
        sensor.start()
        until(lambda: len(rsyslog.ids()) >= 3)
        sensor.stop()
    logged = [each | {"host": socket.gethostname()} for each in sensor.alerts()]
    assert sorted((message[-1] for message in rsyslog.messages()), key=id_of) == sorted(logged, key=id_of)
    assert "connection refused; alerts wait in the store" in sensor.console()


def dashboard():
    return [json.loads(line) for line in (PLUGINS / "opensearch/dashboard.ndjson").read_text().splitlines()]


def leaves(tree, prefix=""):
    for name, value in tree.items():
        yield from leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]


def test_opensearch_indexes_each_alert_once_through_an_outage(store, tmp_path, office):
    """One test, since a start takes so long."""
    with OpenSearch() as cluster:
        template = json.loads((PLUGINS / "opensearch/template.json").read_text())
        cluster.ask("PUT", "/_index_template/netsentinel", template)
        settings = with_outputs(tmp_path, out={"opensearch": cluster.url})
        with Delivery(store.folder, settings) as delivery:
            raise_alerts(store, range(500), sentence=HOSTILE)
            until(lambda: len(Outbox(store, "out").after(0)) < 500)
            cluster.kill()
            raise_alerts(store, range(500, 600), sentence=HOSTILE)
            until(lambda: delivery.troubles)
        with Delivery(store.folder, settings) as delivery:
            cluster.start()
            until(lambda: is_empty(store) and not delivery.troubles, patience=180)

        output, poison = make_output(settings.outputs["out"]), made_up(9999, flows="many")
        refused = output.send([made_up(1), poison, *office[0].alerts])
        assert list(refused) == [key(poison)] and "400 Bad Request (mapper_parsing_exception)" in refused[key(poison)]

        def search(**body):
            return cluster.ask("POST", "/netsentinel-*/_search", body)

        cluster.ask("POST", "/_refresh")
        hits = search(size=2000, version=True)["hits"]["hits"]
        expected = ids(*range(600)) + [alert.id for alert in office[0].alerts]
        assert sorted(id_of(hit["_source"]) for hit in hits) == sorted(expected)
        assert {hit["_version"] for hit in hits} == {1}
        assert sum(hit["_source"]["alert"]["metadata"]["netsentinel_summary"] == [ARRIVES_AS] for hit in hits) == 600
        assert search(query={"term": {"dest_ip": "10.1.2.0/24"}})["hits"]["total"]["value"] == 3
        assert search(query={"range": {"alert.metadata.netsentinel_flows": {"gt": 900}}})["hits"]["total"]["value"] == 2

        mapped = cluster.ask("GET", "/netsentinel-*/_field_caps?fields=*")["fields"]
        assert {field for hit in hits for field in leaves(hit["_source"])} <= mapped.keys()
        for saved in (each["attributes"] for each in dashboard()):
            assert set(saved.get("columns", [])) <= mapped.keys()
            for bucket in json.loads(saved["visState"])["aggs"][1:] if "visState" in saved else []:
                asked = {"field": bucket["params"]["field"]} | (
                    {} if bucket["type"] == "terms" else {"calendar_interval": "year"}
                )
                assert search(size=0, aggs={"it": {bucket["type"]: asked}})["aggregations"]["it"]["buckets"]


def test_the_dashboard_holds_all_that_it_refers_to():
    saved = dashboard()
    assert {(to["type"], to["id"]) for each in saved for to in each["references"]} == {
        (each["type"], each["id"]) for each in saved[:-1]
    }
    panels = json.loads(saved[-1]["attributes"]["panelsJSON"])
    assert [panel["panelRefName"] for panel in panels] == [to["name"] for to in saved[-1]["references"]]


def test_an_independent_reader_takes_our_zeek_logs(office, tmp_path):
    result, folder = office
    connections = {row["uid"]: row for row in read_zeek(folder / "conn.log")}
    assert len(connections) == result.intake.flows
    assert sum(row["orig_ip_bytes"] + row["resp_ip_bytes"] for row in connections.values()) == result.intake.ip_bytes
    notices = list(read_zeek(folder / "notice.log"))
    assert {(row["msg"], row["n"]) for row in notices} == {(alert.sentence, alert.flows) for alert in result.alerts}
    assert all(connections[row["uid"]]["id.resp_h"] == row["id.resp_h"] for row in notices)


def test_notices_say_the_same_in_tsv_and_json(office, tmp_path):
    alerts = [*office[0].alerts, made_up(1, sentence=HOSTILE.replace("\\", ""))]
    with (tmp_path / "tsv").open("wb") as file:
        notice_log.write_notices(file, alerts, 0, 0)
    make_output(with_outputs(tmp_path, out={"file": "json", "format": "notice-json"}).outputs["out"]).send(alerts)
    rows = read_zeek(tmp_path / "tsv")
    expected = [{name: value for name, value in row.items() if value is not None} for row in rows]
    assert list(read_zeek(tmp_path / "json")) == expected and len(expected) == 4


def test_the_zeek_package_parses_and_knows_every_behaviour_and_field():
    meta = configparser.ConfigParser()
    meta.read(PLUGINS / "zeek/zkg.meta")
    scripts = PLUGINS / "zeek" / meta["package"]["script_dir"]
    assert (scripts / "__load__.zeek").exists()
    for path in scripts.iterdir():
        assert zeekscript.Script(path).parse(), path
    text = (scripts / "main.zeek").read_text()
    for name in ("test", *(each.behaviour for each in configure().behaviours)):
        note = notice_log.as_json(made_up(1, behaviour=name))["note"]
        assert f"\t{note.removeprefix('NetSentinel::')},\n" in text
    fields = re.findall(r"(\w+): \w+", re.search(r"type Alert: record \{(.*?)\}", text, re.DOTALL)[1])
    assert len(fields) == 8 and set(fields) <= notice_log.as_json(made_up(1)).keys()


@pytest.mark.parametrize(("severity", "level"), [(1, "12"), (2, "10"), (3, "7"), (4, "5")])
def test_the_wazuh_rules_name_our_fields_and_map_each_severity(severity, level):
    """This walks the rules as Wazuh's manual says that it does, and is no run of Wazuh."""
    ours = event(made_up(1, definition=made_up(1).definition._replace(severity=severity)))["alert"]
    matched = {"id": "86601"}
    for rule in ElementTree.parse(PLUGINS / "wazuh/netsentinel_rules.xml").getroot():
        value = ours[rule.find("field").get("name").removeprefix("alert.")]
        if rule.findtext("if_sid") == matched["id"] and re.search(rule.findtext("field"), str(value)):
            matched = rule.attrib
    assert matched["level"] == level
