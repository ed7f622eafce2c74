"""Flows mean what they mean in Zeek."""

import numba
import numpy as np
import pytest
from frames import TUNNELS
from logbook import Reading
from traffic import CLIENT, SERVER, SESSION, START, exchange, icmp, ip, pcap, read_log, syn_flood, tcp, udp

from netsentinel import analyze
from netsentinel.capture.flow import FLOW
from netsentinel.capture.meter import FlowMeter
from netsentinel.capture.packets import ACK, FIN, PACKET, RST, SYN
from netsentinel.capture.reader import CaptureReader
from netsentinel.capture.tcp import follow_in_order, follow_tcp
from netsentinel.flows.records import Outcome, State
from netsentinel.support.stream import Stream
from netsentinel.support.times import SECOND

DNS_RESPONSE = b"\0\1\x81\x80" + bytes(12)


def metered(lab, packets, **options):
    lab.input.write_bytes(pcap(packets))
    meter = FlowMeter(**options)
    with Stream(lab.input) as stream:
        batches = [batch for some in CaptureReader([stream]).packets() for batch in meter.feed(some)] + [
            *meter.finish()
        ]
    events, connections, _ = (np.concatenate(column) for column in zip(*batches, strict=True))
    return events, connections, meter


@pytest.mark.parametrize(
    ("script", "state", "history", "outcome"),
    [
        (SESSION, "SF", "ShADdFf", Outcome.COMPLETED),
        (">S", "S0", "S", Outcome.UNANSWERED),
        (">S <RA", "REJ", "Sr", Outcome.REFUSED),
        (">S <SA", "S1", "Sh", Outcome.HALF_OPEN),
        (">S <SA >R", "RSTO", "ShR", Outcome.HALF_OPEN),
        (">S <SA >A <RA", "RSTR", "ShAr", Outcome.COMPLETED),
        (">S <SA >A >FA", "S2", "ShAF", Outcome.COMPLETED),
        (">S <SA >A <FA", "S3", "ShAf", Outcome.COMPLETED),
        (">S >R", "RSTOS0", "SR", Outcome.UNANSWERED),
        (">S >A >PA:10 >FA", "SH", "SADF", Outcome.COMPLETED),
        (">F <RA", "RSTR", "Fr", Outcome.REFUSED),
        (">A <R", "RSTRH", "Ar", Outcome.REFUSED),
        (">SF", "SH", "Q", Outcome.UNANSWERED),
        ("<SA", "OTH", "^h", Outcome.REPLY),
        ("<SA <FA", "SHR", "^hf", Outcome.COMPLETED),
        ("<PA:10 >A", "OTH", "^dA", Outcome.COMPLETED),
    ],
)
def test_tcp_state_history_and_outcome(lab, script, state, history, outcome):
    (row,) = lab.connections(exchange(script))
    assert (row["id.orig_h"], row["conn_state"], row["history"]) == (CLIENT, state, history)
    assert metered(lab, exchange(script))[0]["outcome"].tolist() == [outcome]


def test_a_syn_ack_from_an_unlikely_port_flips_once_the_client_speaks(lab):
    (row,) = lab.connections(exchange(SESSION, port=7777)[1:])
    assert (row["id.orig_h"], row["history"], row["conn_state"], row["orig_pkts"]) == (CLIENT, "^hADdFf", "SF", "4")


def test_a_syn_captured_after_its_answer_is_the_same_connection(lab):
    syn, syn_ack, *rest = exchange(SESSION, port=7777)
    (row,) = lab.connections([(0, syn_ack[1]), (0.001, syn[1]), *rest])
    assert (row["id.orig_h"], row["conn_state"], row["orig_bytes"], row["resp_bytes"]) == (CLIENT, "SF", "100", "500")


def test_bytes_follow_sequence_numbers_through_a_wrap_a_repeat_and_a_loss(lab):
    packets = exchange(">S <SA >A >PA:100 >PA:200 >PA:300 <A >FA <FA", initial=2**32 - 150)
    packets[4] = (packets[4][0], packets[3][1])  # the first segment twice, and the second never
    (row,) = lab.connections(packets)
    assert (row["orig_bytes"], row["missed_bytes"], row["history"]) == ("600", "200", "ShADTaGFf")


def test_the_final_ack_counts_as_a_packet_but_not_as_time(lab):
    (row,) = lab.connections(exchange(SESSION))
    assert (row["duration"], row["orig_pkts"], row["orig_ip_bytes"]) == ("0.006000", "5", "300")


@pytest.mark.parametrize(
    ("opening", "later", "timeout"),
    [
        (exchange(">S"), tcp(CLIENT, 40000, SERVER, 80, "S"), 5),
        (exchange(SESSION), tcp(CLIENT, 40000, SERVER, 80, "A"), 5),
        (exchange(">S <SA >A"), tcp(CLIENT, 40000, SERVER, 80, "A", 1001), 300),
        (exchange(">S <SA >A", port=22), tcp(CLIENT, 40000, SERVER, 22, "A", 1001), 3600),
        ([(0, udp(CLIENT, 5000, SERVER, 6000))], udp(CLIENT, 5000, SERVER, 6000), 60),
        ([(0, udp(CLIENT, 5000, SERVER, 53))], udp(CLIENT, 5000, SERVER, 53), 10),
        ([(0, icmp(CLIENT, SERVER, 8))], icmp(SERVER, CLIENT, 0), 60),
    ],
)
def test_timeouts(lab, opening, later, timeout):
    assert len(lab.connections([*opening, (timeout - 0.1, later)])) == 1
    assert len(lab.connections([*opening, (timeout + 0.1, later)])) == 2


def test_later_packets_do_not_put_off_a_complete_close(lab):
    late = [(time, tcp(SERVER, 80, CLIENT, 40000, "A", 5001)) for time in (3, 6)]
    assert [row["history"] for row in lab.connections(exchange(">S <SA >A >R") + late)] == ["ShARa", "^a"]


def test_an_empty_datagram_is_data_to_zeek_but_no_answer(lab):
    probe = [(0, udp(CLIENT, 53, SERVER, 5000, b""))]
    assert [row["history"] for row in lab.connections([*probe, (1, udp(CLIENT, 53, SERVER, 5000))])] == ["^d"]
    assert Reading(lab.out / "conn.log").flows["outcome"].tolist() == [Outcome.REPLY]
    lab.analyze(probe)
    for source in (lab.input, lab.out / "conn.log"):
        assert Reading(source).flows["outcome"].tolist() == [Outcome.UNANSWERED]


@pytest.mark.parametrize("service", ["tunnel", "vxlan"])
def test_a_tunnel_has_a_row_that_is_not_scored(lab, service):
    rows = lab.connections([(time, TUNNELS["udp vxlan"](frame)) for time, frame in exchange(SESSION)])
    assert {row["proto"]: row["service"] for row in rows} == {"udp": "tunnel", "tcp": "-"}
    lab.input.write_text((lab.out / "conn.log").read_text().replace("\ttunnel\t", f"\t{service}\t"))
    logged = Reading(lab.input)
    assert (logged.flows["ends"]["dst_port"].tolist(), logged.intake.skipped) == ([80], {"only carrying a tunnel": 1})


def test_igmp_makes_events_but_no_row(lab):
    events, connections, _ = metered(lab, [(0, ip(CLIENT, SERVER, 2, bytes(8)))])
    assert (len(events), len(connections)) == (1, 0)


def test_a_new_syn_on_used_ports_starts_a_new_row(lab):
    rows = lab.connections(exchange(">S <RA") + exchange(">S", 1) + exchange(SESSION, 2, initial=777))
    assert [row["conn_state"] for row in rows] == ["REJ", "S0", "SF"]


def test_other_protocols(lab):
    frames = [
        icmp(CLIENT, SERVER, 8),
        icmp(SERVER, CLIENT, 0),
        icmp(SERVER, CLIENT, 3, 3),
        icmp("2001:db8::1", "2001:db8::2", 128),
        ip(CLIENT, SERVER, 47, bytes(8)),
        udp(SERVER, 53, CLIENT, 5000, DNS_RESPONSE),
        udp(SERVER, 53, CLIENT, 53, DNS_RESPONSE),
    ]
    columns = ("id.orig_h", "id.orig_p", "id.resp_p", "proto", "ip_proto", "conn_state", "history", "resp_pkts")
    assert [" ".join(row[name] for name in columns) for row in lab.connections(list(enumerate(frames)))] == [
        "10.0.0.1 8 0 icmp 1 OTH - 1",
        "10.0.1.1 3 3 icmp 1 OTH - 0",
        "2001:db8::1 128 129 icmp 58 OTH - 0",
        "10.0.0.1 0 0 unknown_transport 47 OTH - 0",
        "10.0.0.1 5000 53 udp 17 SHR ^d 1",
        "10.0.0.1 53 53 udp 17 SHR D^ 1",
    ]


def test_a_lasting_flow_opens_reports_progress_and_closes(lab):
    events, (connection,), _ = metered(lab, [(time, udp(CLIENT, 5000, SERVER, 6000)) for time in range(12)])
    assert events[["opens", "closes", "packets"]].tolist() == [(True, False, 5), (False, False, 5), (False, True, 2)]
    assert ((events["ts"] - events["start"]) // SECOND).tolist() == [0, 5, 10]
    assert events["bytes"].sum() == connection["ip_bytes"].sum() == 12 * 48


def test_a_lasting_flow_that_times_out_still_closes(lab):
    packets = [(time, udp(CLIENT, 5000, SERVER, 6000)) for time in (0, 6)] + exchange(">S", 20) + exchange(">S", 99)
    events = metered(lab, packets)[0]
    assert events[events["ends"]["proto"] == 17][["closes", "packets"]].tolist() == [(False, 1), (False, 1), (True, 0)]
    assert (np.diff(events["clock"]) >= 0).all()


def test_a_full_table_evicts_the_flood_and_not_the_conversation(lab):
    session = [(index * 0.4, frame) for index, (_, frame) in enumerate(exchange(SESSION, port=443))]
    events, connections, meter = metered(lab, session + syn_flood(2000, time=0.5), max_flows=100)
    assert connections[connections["ends"]["dst_port"] == 443]["state"].tolist() == [State.SF]
    assert len(connections) == 2001
    assert (events["packets"] + events["reply_packets"]).sum() == 2008
    assert meter.oddities()["flows ended early by a full flow table"] >= 1900


@pytest.mark.parametrize("wild", [-(10**9), 10**9])
def test_one_wild_timestamp_upsets_nothing(lab, wild):
    packets = exchange(SESSION)
    packets[3] = (wild, packets[3][1])
    result = lab.analyze(pcap(packets, sort=False))
    assert (result.intake.flows, result.intake.noted["wild timestamps replaced"]) == (1, 1)
    assert result.intake.last - result.intake.first < SECOND


def test_time_goes_on_after_the_clock_steps_back(lab):
    retries = [(time, tcp(CLIENT, 40000, SERVER, 80, "S")) for time in range(0, 9000, 6)]
    result = lab.analyze(pcap(exchange(SESSION, 86400, port=22) + retries, sort=False))
    assert (result.intake.flows, result.incidents, result.intake.first) == (1501, [], START * SECOND)


# docs/results.md gives the reasons.
UNLIKE_ZEEK = ("gre-aruba-amsdu", "sasl-signed-clear", "misordered-ntp")
COMPARED = (
    "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "duration", "orig_bytes", "resp_bytes", "conn_state",
    "missed_bytes", "history", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes",
)  # fmt: skip


def test_conn_log_equals_zeeks(shared, lab):
    cases = [log for log in shared.glob("conformance/zeek/*/conn.log") if not any(x in str(log) for x in UNLIKE_ZEEK)]
    assert len(cases) >= 66
    for log in cases:
        analyze(next(log.parent.glob("capture.*")), lab.out, overwrite=True)
        ours, zeeks = (sorted([row[c] for c in COMPARED] for row in read_log(x)) for x in (lab.out / "conn.log", log))
        assert ours == zeeks, log.parent.name


@numba.njit(_nrt=False)
def follow_both_ways(flows, packets, directions):
    """The first flow may take the short cut, and the second never does. Returns how often it was taken."""
    taken = 0
    for row in range(len(packets)):
        quick = follow_in_order(flows[0], packets[row], directions[row])
        for index in range(quick, 2):
            follow_tcp(flows[index], packets[row], directions[row])
        taken += quick
    return taken


def test_the_short_cut_for_segments_in_order_changes_nothing():
    draw, taken = np.random.default_rng(1), 0
    for _ in range(300):
        packets, directions = np.zeros(60, PACKET), np.append([0, 1], draw.integers(0, 2, 58))
        packets["flags"] = [SYN, SYN | ACK, *draw.choice([ACK] * 200 + [0, SYN, FIN | ACK, RST], 58)]
        packets["payload_bytes"][2:], packets["zero_window"] = draw.choice([0, 100], 58), draw.random(60) < 0.03
        sizes = packets["payload_bytes"] + (packets["flags"] & SYN > 0)
        before = [2**32 - 500 + np.cumsum(sent) - sent for sent in (sizes * (1 - directions), sizes * directions)]
        for field, sides in (("seq", directions), ("ack", 1 - directions)):
            packets[field] = np.choose(sides, before) + draw.choice([0] * 60 + [-100, 100, 2**30], 60)
        flows = np.zeros(2, FLOW)
        taken += follow_both_ways(flows, packets, directions)
        assert flows[0] == flows[1]
    assert 3000 < taken < 15_000
