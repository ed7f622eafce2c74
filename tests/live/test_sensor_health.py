"""What the sensor says of itself, and what it forgets."""

import time
from collections import Counter
from dataclasses import replace

import pytest
from traffic import scan

from netsentinel.live.detection import Detection
from netsentinel.live.health import LOSS_MEMORY, Health, Vitals
from netsentinel.live.troubles import Troubles
from netsentinel.settings.configuration import configure
from netsentinel.store import Store
from netsentinel.support.times import DAY, SECOND

WELL = Vitals("packet", 1000, 0, 10, 0, 0, 0, 0, 0, Counter(), Counter())


@pytest.fixture
def health():
    return Health(WELL, Troubles())


def test_losing_packets_is_a_trouble_until_it_has_stopped(health, monkeypatch):
    for _ in range(2):
        health.update(WELL._replace(dropped=5))
        assert "5 dropped" in health.status() and "packets are being dropped" in health.status()
    later = time.monotonic() + LOSS_MEMORY
    monkeypatch.setattr(time, "monotonic", lambda: later)
    health.update(WELL._replace(dropped=5))
    assert "Warning" not in health.status()


def test_counts_do_not_go_back_at_a_reload(tmp_path):
    with Store(tmp_path, create=True) as store:
        detection = Detection(configure(), configure, store)
        for total in (7, 14):
            detection.pipeline.scorer.context._series.subjects.evictions += 7
            detection.reload()
            assert detection.evictions == detection.oddities().total() == total


def test_falling_behind_is_a_trouble_until_it_has_caught_up(health):
    for lag, warned in ((9, False), (11, True), (9, True), (0, False)):
        health.update(WELL._replace(lag=lag))
        assert ("behind" in health.status()) == warned


def test_an_input_that_falls_silent_is_a_trouble_until_it_speaks(health, monkeypatch):
    for now, count, limit, warned in (
        (0, 1, 9, False),
        (8, 1, 9, False),
        (10, 1, 9, True),
        (11, 1, 0, False),
        (30, 2, 9, False),
    ):
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        health.listen({"one is dead": count, "other is dead": now}, limit * SECOND or None)
        assert ("one is dead" in health.status(), "other is dead" in health.status()) == (warned, False)


def test_only_unusable_input_shows_as_skipped(health):
    health.update(WELL._replace(skipped=Counter({"not IP": 7, "bad IP length": 2})))
    assert health.status() == "1,000 packets, 0 dropped, 2 skipped, 10 flows, 0 evictions, lag 0 s, 0 alerts"


def test_each_days_weaker_leads_are_forgotten_unless_labelled(tmp_path, lab):
    alert = lab.analyze(scan(range(1, 200))).alerts[0]
    leads = [
        replace(alert, id=f"{day}{rank}", alert=False, score=0.4 - rank / 100, start=alert.start + day * DAY)
        for day in range(2)
        for rank in range(4)
    ]
    with Store(tmp_path / "state", create=True) as store:
        store.incidents.save([alert, *leads])
        store.labels.give("03", malicious=True)
        store.incidents.thin_leads(alert.behaviour, 2)
        assert {each.incident.id for each in store.incidents.find()} == {alert.id, "00", "01", "03", "10", "11"}
