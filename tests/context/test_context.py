"""Home networks, and the measures that rules take."""

import ipaddress
import math
from collections import Counter

import numpy as np
import pytest
from days import DESKTOP, HOUR, OUTSIDER, SERVER, beat, conn_log, probe, session
from hypothesis import given
from hypothesis import strategies as st
from traffic import host

from netsentinel.flows.fields import Flows
from netsentinel.flows.networks import Networks
from netsentinel.flows.records import EVENT
from netsentinel.inputs import Inputs
from netsentinel.pipeline.stages import Pipeline
from netsentinel.rules.loader import load_rules
from netsentinel.rules.model import Behaviour
from netsentinel.settings.model import Settings

NETWORKS = st.ip_addresses().flatmap(
    lambda address: st.integers(0, address.max_prefixlen).map(lambda bits: ipaddress.ip_network((address, bits), False))
)


def as_number(address):
    return int(address) | 0xFFFF << 32 if address.version == 4 else int(address)


@given(st.lists(NETWORKS, max_size=6))
def test_networks_contain_their_addresses_and_no_others(networks):
    spans = [(as_number(network[0]), as_number(network[-1])) for network in networks]
    numbers = [0, *((edge + step) % 2**128 for span in spans for edge in span for step in (-1, 0, 1))]
    events = np.zeros(len(numbers), EVENT)
    halves = np.array([divmod(number, 2**64) for number in numbers], np.uint64).view(np.int64)
    events["ends"]["src_hi"], events["ends"]["src_lo"] = halves.T
    inside = Networks(networks).contain(Flows(events), "src")
    is_ipv4 = [number >> 32 == 0xFFFF for number in numbers]
    assert inside.tolist() == [
        any(low <= number <= high and (low >> 32 == 0xFFFF or not ipv4) for low, high in spans)
        for number, ipv4 in zip(numbers, is_ipv4, strict=True)
    ]


@pytest.mark.parametrize(
    ("home", "others"),
    [("198.18.0.7", lambda n: host(n << 16, "20.0.0.1")), ("2001:db8::7", lambda n: f"2a00:{n:x}::1")],
)
def test_the_traffic_shows_a_public_home(lab, home, others):
    result = lab.analyze(conn_log([session(n, home, others(n)) for n in range(30)]))
    assert result.home.endswith("from the traffic " + ("2001:db8::/64" if ":" in home else "198.18.0.0/24"))


def test_a_popular_outside_server_is_not_at_home(lab):
    rows = [session(n, host(n * 20, "198.18.0.1"), OUTSIDER) for n in range(3000)]
    assert lab.analyze(conn_log(rows)).home == "the private ranges"


def test_zeeks_flags_decide_the_direction_unless_they_say_nothing(lab):
    def direction(flags):
        rows = [session(time, port=4444, local=flags) for time in beat(0, 3, 60)]
        return lab.analyze(conn_log(rows)).incidents[0].direction

    assert [direction(flags) for flags in ("FT", "TF", "FF", "--")] == ["inbound"] + ["outbound"] * 3


def fed(lab, rows, behaviours, change=lambda events: None):
    lab.input.write_bytes(conn_log(rows))
    pipeline = Pipeline(behaviours, Settings())
    with Inputs(lab.input) as source:
        (batch,) = (batch for batch in source if len(batch.events))
    change(batch.events)
    return pipeline, pipeline.feed(batch)


def behaviour(**panel):
    about = {"behaviour": "b", "number": 1, "attack": None, "category": "", "severity": 1, "resembles": ""}
    return Behaviour.model_validate(about | {"panels": {"p": {"says": "", "subject": "src"} | panel}})


def measured(lab, rows, **rule):
    _, scored = fed(lab, rows, [behaviour(rules={"it": {"at_least": 1, **rule}}, alerts=None)])
    return scored.verdicts["p"].values[0]


@pytest.mark.parametrize("ports", [[80], [80, 443], [80] * 9 + [443], range(1, 17)])
def test_entropy_is_close_to_the_true_one(lab, ports):
    shares = [count / len(ports) for count in Counter(ports).values()]
    rows = [probe(n / 100, port=ports[n % len(ports)]) for n in range(1600)]
    found = measured(lab, rows, entropy="dst_port", over="1h")
    assert np.isnan(found[0])
    assert found[-1] == pytest.approx(-sum(share * math.log2(share) for share in shares), abs=0.1)


def test_spread_is_the_widest_distance_in_the_window(lab):
    targets = {0: "20.0.0.1", 1: "20.0.0.255", 2: "20.0.1.0", 3: "20.0.1.1", 100: "20.0.1.2", 101: "200.0.0.1"}
    rows = [probe(time, dst=target) for time, target in targets.items()]
    assert measured(lab, rows, spread="dst", over="1m").tolist() == [0, 8, 9, 9, 0, 32]


def test_usual_is_the_peak_of_earlier_hours(lab):
    rows = [probe(hour * HOUR + n / 100) for hour, count in enumerate([5, 2, 2, 40, 40, 40]) for n in range(count)]
    found = measured(lab, rows, count="flows", over="1m", times_usual=True)
    assert np.isnan(found[:7]).all()
    assert found[[8, 48, 88, 128]].tolist() == pytest.approx([2 / 5, 8, 8, 1], rel=0.02)


def test_a_rule_that_abstains_on_time_breaks_nothing(lab):
    rules = {"n": {"count": "flows", "over": "1h", "at_least": 3, "required": 3}}
    rules["t"] = {"count": "time", "over": "1h", "times_usual": True, "at_least": 2}
    pipeline, _ = fed(lab, [probe(n) for n in range(9)], [behaviour(says="{flows}", rules=rules)])
    assert [each.sentence for each in pipeline.incidents()] == ["9 flows"]


def test_time_leaves_out_long_silences(lab):
    rows = [probe(time) for time in (0, 60, 120, 10 * HOUR)]
    assert measured(lab, rows, count="time", over="1d").tolist() == [0, 60, 120, 120 + 2 * HOUR]


def test_a_suricata_alert_is_one_more_vote(lab):
    def sign(events):
        events["signature"][-5] = True

    rows = [session(time, DESKTOP, OUTSIDER) for time in beat(0, 4, 300)] + [session(0, dst=SERVER)]
    (lead,) = fed(lab, rows, load_rules())[0].incidents()
    (alert,) = fed(lab, rows, load_rules(), sign)[0].incidents()
    assert (lead.alert, alert.alert) == (False, True)
    assert "Suricata alerted on it" in alert.because
