"""What the sensor writes: whole lines, each alert once, and not for ever."""

import json
import os
import time
from dataclasses import replace

import pytest
from traffic import read_log, scan, syn_flood

from netsentinel.incidents.tracker import News
from netsentinel.live.folder import LogFolder
from netsentinel.live.logfile import LogFile
from netsentinel.live.reporter import Reporter
from netsentinel.live.troubles import Troubles
from netsentinel.settings.sensor import Keep
from netsentinel.store import Store
from netsentinel.store.alerts import Alerts
from netsentinel.support.times import DAY, HOUR

QUIET = {"scan": HOUR}


@pytest.fixture
def alert(lab):
    return lab.analyze(scan(range(1, 200))).alerts[0]


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state", create=True) as store:
        yield store


@pytest.fixture
def folder(tmp_path):
    with LogFolder(tmp_path / "logs", connections=True) as folder:
        yield folder


def report(store, folder, *incidents, aliases=(), stages=()):
    """As a sensor that has just started."""
    news = [News(incident, frozenset(aliases), False, stages) for incident in incidents]
    Reporter(store, folder, Troubles()).report(news, QUIET)


def written(folder):
    events = [
        json.loads(line) for path in sorted(folder.path.glob("eve.json*")) for line in path.read_text().splitlines()
    ]
    assert len(read_log(folder.notices.path)) == len(events)
    return [(each["alert"]["metadata"]["incident"][0], each["alert"]["signature"].split()[1]) for each in events]


class Crash(BaseException):
    pass


@pytest.mark.parametrize("moment", ["before eve.json", "within eve.json", "before notice.log", "before the mark"])
@pytest.mark.parametrize("rotating", [False, True])
def test_a_crash_at_any_step_leaves_an_alert_once_in_each_log(store, folder, alert, monkeypatch, moment, rotating):
    def write(log, lines, durably, real=LogFile.write):
        if moment.endswith(log.path.name):
            real(log, lines[:100] if moment.startswith("within") else b"")
            raise Crash
        real(log, lines)

    def crash(alerts):
        if alerts.latest():
            raise Crash

    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(LogFile, "write", write)
        patched.setattr(Alerts, "mark_written", crash)
        report(store, folder, alert)
    folder.eve.mend()
    if rotating:
        folder.eve.path.rename(folder.path / "eve.json.1")
        folder.reopen()
    report(store, folder)
    report(store, folder, alert)
    assert written(folder) == [(alert.id, "port-scan")]


def test_a_merger_keeps_the_alerts_id_and_takes_the_lead_away(store, folder, alert):
    report(store, folder, alert, replace(alert, id="older", alert=False, parties=()))
    report(store, folder, replace(alert, id="older", parties=()), aliases=[alert.id])
    assert written(folder) == [(alert.id, "port-scan")]
    assert [each.incident.id for each in store.incidents.find()] == [alert.id]


@pytest.mark.parametrize(("silence", "ids"), [(HOUR - 1, 1), (HOUR + 1, 2)])
def test_an_attack_is_the_same_until_it_has_been_quiet(store, folder, alert, silence, ids):
    later = replace(alert, id="later", start=alert.end + silence, end=alert.end + DAY, flows=30)
    report(store, folder, alert)
    report(store, folder, later)
    assert len(written(folder)) == store.incidents.count() == ids
    assert store.incidents.get(alert.id).incident.flows == alert.flows


def test_an_attack_that_a_changed_rule_finds_anew_keeps_its_evidence(store, folder, alert):
    reporter = Reporter(store, folder, Troubles())
    for incident in (alert, replace(alert, id="anew", start=alert.end, end=alert.end + HOUR, flows=30)):
        reporter.report([News(incident, frozenset(), False, ())], QUIET)
    (stored,) = (each.incident for each in store.incidents.find())
    assert (stored.id, stored.start, stored.end, stored.flows) == (alert.id, alert.start, alert.end + HOUR, alert.flows)


def test_a_benign_alert_that_is_read_again_is_not_raised_again(store, folder, alert):
    report(store, folder, alert)
    store.labels.give(alert.id, malicious=False)
    report(store, folder, replace(alert, id="again"))
    assert written(folder) == [(alert.id, "port-scan")]


@pytest.mark.parametrize(("start", "behaviours"), [(0, ["port-scan"]), (30, ["port-scan", "flood"])])
def test_a_later_behaviour_is_raised_under_the_same_id(store, folder, lab, alert, start, behaviours):
    flood = lab.analyze(syn_flood(3000, time=start)).alerts[0]
    report(store, folder, alert)
    for _ in range(2):
        report(store, folder, alert, stages=(flood,))
    assert written(folder) == [(alert.id, behaviour) for behaviour in behaviours]


def test_logs_rotate_each_day_and_only_ours_are_deleted(store, folder, alert, monkeypatch):
    report(store, folder, alert)
    for name in ("conn.2020-01-01-00-00-00.log", "eve.json.1"):
        (folder.path / name).touch()
        os.utime(folder.path / name, (0, 0))
    before = {path.name for path in folder.path.iterdir()}
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    folder.tidy(Keep(), time.time())
    (eve,), (notices,) = folder.eve.rotated(), folder.notices.rotated()
    assert {path.name for path in folder.path.iterdir()} == before | {eve.name, notices.name}
    assert notices.read_text().splitlines()[-1].startswith("#close")
    assert folder.eve.path.read_text() == ""
    folder.tidy(Keep(logs=None), time.time() + 15 * 86_400)
    assert eve.exists()
    folder.tidy(Keep(), time.time() + 15 * 86_400)
    assert {path.name for path in folder.path.iterdir()} == before


def test_connections_make_room_and_alerts_stay(store, folder, alert):
    report(store, folder, alert)
    folder.eve.rotate()
    for _ in range(30):
        with (folder.path / "conn.log").open("a") as file:
            file.write("x" * 199_999 + "\n")
        folder.tidy(Keep(log_gigabytes=0.001), time.time())
        assert sum(path.stat().st_size for path in folder.path.iterdir()) < 1_200_000
    assert len(list(folder.path.glob("conn.log-*"))) >= 4
    assert len(folder.eve.rotated()) == 1


def test_an_expired_log_takes_no_room_from_the_others(folder):
    old, recent = folder.path / "eve.json-20200101T000000Z", folder.path / "conn.log-20200102T000000Z"
    for path in (old, recent):
        path.write_bytes(bytes(600_000))
    os.utime(old, (0, 0))
    folder.tidy(Keep(log_gigabytes=0.001), time.time())
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o755, 0o600), (0o750, 0o640)])
def test_other_users_cannot_read_the_logs(tmp_path, folder_mode, file_mode):
    tmp_path.chmod(folder_mode)
    with LogFolder(tmp_path, connections=True):
        assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("eve.json", "notice.log", "conn.log")} == {
            file_mode
        }
