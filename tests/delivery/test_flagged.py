"""The lists of flagged hosts."""

import itertools
import json
import shutil
import socket
import stat
import time
from ipaddress import ip_address
from pathlib import Path

import pytest
import yaml
from receivers import HOSTILE, PLUGINS, Server, program, raise_alerts, settings_file
from sensors import until
from traffic import CLIENT, SERVER, exchange, pcap, scan, syn_flood

from netsentinel.delivery.flagged import INTEL_HEADER, REMOVAL, Lists
from netsentinel.delivery.service import Delivery
from netsentinel.settings.configuration import configure
from netsentinel.store import Store

LOGIN = ">S <SA >A <PA:40 >PA:900 <PA:1500 >PA:100 <PA:60 >FA <FA >A"
BLIND = ">S <SA >A >PA:900 >PA:100 >PA:100 <R <R <R"  # what a forger, who hears no answer, can bring about
V4, V6 = "192.0.2.66", "2001:db8::66"


def logins(count, script, time=0.0, **who):
    return [p for n in range(count) for p in exchange(script, time + n, port=22, sport=40000 + int(time) + n, **who)]


@pytest.mark.parametrize("who", [{"client": V4}, {"client": V6, "server": "2001:db8::1"}])
def test_a_host_that_heard_its_victim_is_a_culprit(lab, who):
    (alert,) = lab.analyze(logins(320, LOGIN, **who)).alerts
    assert alert.culprits == (who["client"],)


@pytest.mark.parametrize(
    "traffic",
    [
        lambda: scan(range(1, 300)),
        lambda: syn_flood(3000),
        lambda: logins(320, BLIND),
        lambda: logins(280, BLIND) + logins(40, LOGIN, time=280),
        lambda: scan(range(100, 130), pace=13) + scan([443] * 400, time=0.5, pace=1, script=LOGIN),
    ],
    ids=["scan", "flood", "blind logins", "blind logins, then real", "probes among real"],
)
def test_an_address_that_may_be_forged_is_no_culprit(lab, traffic):
    alerts = lab.analyze(traffic()).alerts
    assert alerts and not any(alert.culprits for alert in alerts)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state", create=True) as store:
        yield store


def listing(folder, flagged=None, **others):
    return configure(settings_file(folder, flagged=flagged or {"suricata": "set", "zeek": "intel"}, **others)).settings


def test_hosts_are_listed_until_they_expire_and_zeek_is_told_to_remove_them(store, tmp_path):
    raise_alerts(store, [1], culprits=(V4, V6), sentence=HOSTILE)
    raise_alerts(store, [2], culprits=(CLIENT,), end=2**60)
    now = time.time()

    def after(seconds, lists):
        nonlocal now
        now += seconds
        lists.step()
        rows = (tmp_path / "intel").read_text().removeprefix(INTEL_HEADER).splitlines()
        return (tmp_path / "set").read_text().split(), [row.split("\t") for row in rows]

    def rows(*rest):
        return [[host, "Intel::ADDR", "NetSentinel", *rest] for host in (V4, V6)]

    first = Lists(store, listing(tmp_path), lambda: now)
    assert after(3500, first) == ([V4, V6], rows("test, incident 000000000001", "F"))
    assert not (tmp_path / "set").stat().st_mode & stat.S_IRWXO
    after_a_crash = Lists(store, listing(tmp_path), lambda: now)
    assert after(200, after_a_crash) == ([], rows("flagged no more", "T"))
    assert after(REMOVAL + 1, after_a_crash) == ([], [])


@pytest.mark.parametrize(
    ("others", "listed"),
    [
        ({"allow": [{"src": "192.0.2.0/24", "port": 80, "reason": "Ours"}]}, [V6]),
        ({"allow": [{"dst": V6, "reason": "Ours"}]}, [V4]),
        ({"allow": [{"src": V4, "reason": "Ours", "until": "2001-01-01"}]}, [V4, V6]),
        ({"roles": {"proxy": V4}}, [V6]),
    ],
)
def test_a_host_that_is_vouched_for_is_not_listed(store, tmp_path, others, listed):
    raise_alerts(store, [1], culprits=(V4, V6))
    Lists(store, listing(tmp_path, **others)).step()
    assert (tmp_path / "set").read_text().split() == listed


def test_a_benign_label_or_a_stop_takes_a_host_off(store, tmp_path):
    raise_alerts(store, [1], culprits=(V4,))
    raise_alerts(store, [2], culprits=(V6,))
    (path := tmp_path / "set").touch()
    with Delivery(store.folder, listing(tmp_path)):
        until(lambda: path.read_text().split() == [V4, V6])
        store.labels.give("000000000001", malicious=False)
        until(lambda: path.read_text().split() == [V6])
    assert path.read_text() == ""


def test_an_allowlist_entry_that_came_with_a_label_counts_too(store, tmp_path):
    raise_alerts(store, [1, 2], culprits=(V4, V6))
    store.labels.give("000000000001", malicious=False, allow={"src": V4, "reason": "Ours"})
    Lists(store, listing(tmp_path)).step()
    assert (tmp_path / "set").read_text().split() == [V6]


def test_zeek_is_told_of_a_removal_however_long_its_file_could_not_be_written(store, tmp_path):
    (folder := tmp_path / "zeek").mkdir()
    raise_alerts(store, [1], culprits=(V4,))
    lists = Lists(store, listing(tmp_path, {"zeek": "zeek/intel"}), itertools.count(time.time(), REMOVAL).__next__)
    lists.step()
    away = folder.rename(tmp_path / "away")
    store.labels.give("000000000001", malicious=False)
    for _ in range(3):
        lists.step()
    away.rename(folder)
    lists.step()
    assert (folder / "intel").read_text() == f"{INTEL_HEADER}{V4}\tIntel::ADDR\tNetSentinel\tflagged no more\tT\n"


def test_the_lists_are_empty_while_the_store_makes_no_sense(store, tmp_path):
    raise_alerts(store, [1], culprits=(V4,))
    (path := tmp_path / "set").touch()
    with Delivery(store.folder, listing(tmp_path)) as delivery:
        until(path.read_text)
        raise_alerts(store, [2], culprits=("not an address",))
        assert "not up to date" in until(lambda: delivery.troubles)["flagged hosts"] and not path.read_text()
        raise_alerts(store, [2], culprits=(V6,))
        until(lambda: not delivery.troubles)
        assert path.read_text().split() == [V4, V6]


def test_somebody_elses_list_is_left_alone(store, tmp_path):
    (tmp_path / "set").write_text(SERVER)
    lists = Lists(store, listing(tmp_path))
    lists.step()
    assert "not written by NetSentinel" in lists.trouble and (tmp_path / "set").read_text() == SERVER
    assert (tmp_path / "intel").read_text() == INTEL_HEADER


class Suricata(Server):
    """It reads the captures that it is given over its command socket."""

    def __init__(self, folder):
        super().__init__(folder, [program("suricata"), "-c", "suricata.yaml", "-k", "none", "--unix-socket"])
        settings = {
            "default-rule-path": str(folder),
            "default-log-dir": str(folder),
            "runmode": "single",
            "rule-files": [shutil.copy(PLUGINS / "suricata/netsentinel.rules", folder).rpartition("/")[2]],
            "unix-command": {"enabled": True, "filename": str(folder / "command")},
            "outputs": [{"eve-log": {"enabled": True, "filename": "eve.json", "types": ["alert"]}}],
        }
        (folder / "suricata.yaml").write_text("%YAML 1.1\n---\n" + yaml.safe_dump(settings))
        self._runs = 0

    def ask(self, command, **arguments):
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answers:
            link.connect("command")
            for message in ({"version": "0.2"}, {"command": command, "arguments": arguments}):
                link.sendall(json.dumps(message).encode() + b"\n")
                answer = json.loads(answers.readline())
        assert answer["return"] == "OK", answer
        return answer["message"]

    def probe(self):
        return self.ask("version")

    def matches(self, *hosts):
        """Which of these the rule fires on. Each run is an hour after the last, which is past the rule's threshold."""
        self._runs += 1
        (out := self.folder / str(self._runs)).mkdir()
        ends = [{"client": host, "server": "2001:db8::1" if ":" in host else SERVER} for host in hosts]
        (out / "in").write_bytes(pcap([p for who in ends for p in exchange(LOGIN, 3600 * self._runs, **who)]))
        self.ask("pcap-file", filename=str(out / "in"), **{"output-dir": str(out)})
        until(lambda: (out / "eve.json").exists() and self.ask("pcap-current") == "None")
        alerts = map(json.loads, (out / "eve.json").read_text().splitlines())
        return [str(ip_address(alert["src_ip"])) for alert in alerts]


def test_suricata_matches_the_file_and_follows_changes(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    (tmp_path / "netsentinel").mkdir()
    settings = listing(Path(), {"suricata": "netsentinel/flagged.lst", "suricata_socket": "command"})
    lists = Lists(store, settings, itertools.count(time.time(), 10).__next__)
    raise_alerts(store, [1], culprits=(V4, V6))
    lists.step()
    assert "command: no such file" in lists.trouble
    with Suricata(tmp_path) as suricata:
        assert suricata.matches(V4, CLIENT, V6) == [V4, V6]
        lists.step()
        assert suricata.matches(V4, CLIENT, V6) == [V4, V6]
        store.labels.give("000000000001", malicious=False)
        raise_alerts(store, [2], culprits=(CLIENT,))
        lists.step()
        assert not lists.trouble and suricata.matches(V4, CLIENT, V6) == [CLIENT]

        raise_alerts(store, [3], culprits=(V6,))
        store.labels.give("000000000002", malicious=False)
        Lists(store, listing(tmp_path, {"suricata": "netsentinel/flagged.lst"})).step()
        suricata.ask("reload-rules")
        assert suricata.matches(V4, CLIENT, V6) == [V6]
