import csv
import gzip
import re
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import CLIENT, SERVER, scan, udp

from netsentinel import NetSentinelError, analyze
from netsentinel.flows.records import EVENT
from netsentinel.inputs import open_source
from netsentinel.logs.order import Sorter
from netsentinel.stream import Stream


def events_of(path):
    with Stream(path) as stream:
        return np.concatenate([batch.events for batch in open_source(stream, 1000)])


@pytest.fixture
def log(lab):
    lab.analyze(scan(range(1, 61)))
    return (lab.out / "conn.log").read_text()


def test_a_capture_and_its_log_give_the_same_events_and_incidents(sample, lab):
    from_packets, from_log = analyze(sample, lab.out), analyze(lab.out / "conn.log")
    fields = ["start", "ts", "ends", "outcome", "opens", "turned", "packets", "bytes", "reply_packets", "reply_bytes"]
    assert sorted(events_of(sample)[fields].tolist()) == sorted(events_of(lab.out / "conn.log")[fields].tolist())
    assert {(i.id, i.alert, i.sentence) for i in from_log.incidents} == {
        (i.id, i.alert, i.sentence) for i in from_packets.incidents
    }


def test_a_long_row_is_spread_over_its_life(lab):
    lab.analyze([(time, udp(CLIENT, 999, SERVER, 7000)) for time in range(606)])
    events = events_of(lab.out / "conn.log")
    assert events["packets"].tolist() == pytest.approx([6] + [60] * 10, abs=1)
    assert (events["packets"].sum(), events["bytes"].sum()) == (606, 606 * 48)
    assert (np.flatnonzero(events["opens"]).tolist(), np.flatnonzero(events["closes"]).tolist()) == ([0], [10])


def test_a_steady_rate_is_not_overstated(lab, log):
    header, row = plain(log).splitlines()[:2]
    steady = dict(zip(header.split("\t"), row.split("\t"), strict=True))
    steady |= {"proto": "udp", "ip_proto": "17", "conn_state": "S0", "duration": "125", "orig_pkts": "500000"}
    (lead,) = lab.analyze(f"{header}\n{chr(9).join(steady.values())}\n".encode()).incidents
    assert (lead.alert, lead.votes[0].value) == (False, pytest.approx(40_000, rel=0.001))


def plain(log):
    return re.sub(r"(?m)^#.*\n", "", log.replace("#fields\t", ""))


def iso(found):
    return datetime.fromtimestamp(float(found[0]), UTC).strftime("%Y-%m-%dT%H:%M:%S.%f+0000")


SAVED_AS = {
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "cr": lambda log: log.replace("\n", "\r"),
    "byte order mark": lambda log: "\ufeff" + log,
    "plain header": plain,
    "commas": lambda log: plain(log).replace("\t", ","),
    "semicolons": lambda log: plain(log).replace("\t", ";"),
    "quoted": lambda log: re.sub(r"[^\t\n]+", r'"\g<0>"', plain(log)).replace("\t", ","),
    "title and empty rows": lambda log: "Connections, Monday\n\n" + plain(log).replace("\n", "\n\n  \n"),
    "upper case": lambda log: plain(log).replace("id.", "ID.").replace("ts\t", "TS\t").replace("tcp", "TCP"),
    "iso dates": lambda log: re.sub(r"(?m)^\d{10}\.\d{6}", iso, log),
    "a quoted comma": lambda log: plain(log).replace("\t", ",").replace("tcp,-", 'tcp,"ssl,http"'),
    "a header's words in a row": lambda log: log.replace("tcp\t-", "tcp\t#fields id.orig_h"),
    "concatenated": lambda log: plain(log).replace("\n", "\n" + plain(log).splitlines(True)[0], 9),
    "reversed": lambda log: "".join([plain(log).splitlines(True)[0], *plain(log).splitlines(True)[:0:-1]]),
    "no final newline": lambda log: plain(log).rstrip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_log_as_people_save_it(lab, log, form):
    clean, saved = lab.analyze(log.encode()), lab.analyze(SAVED_AS[form](log).encode())
    assert len(clean.alerts) == 1
    assert (saved.incidents, saved.intake) == (clean.incidents, clean.intake)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda row: row[:60], "wrong number of fields"),
        (lambda row: row[:40] + row, "wrong number of fields"),
        (lambda row: "soon" + row[17:], "bad ts"),
        (lambda row: "9" + row, "bad ts"),
        (lambda row: row.replace(CLIENT, "10.0.0.256"), "bad id.orig_h"),
        (lambda row: row.replace("40000", "70000", 1), "bad id.orig_p"),
        (lambda row: row.replace("REJ", "\udcff"), "bad conn_state"),
        (lambda row: row.replace("Sr\t1", "Sr\t-1"), "bad orig_pkts"),
    ],
)
def test_a_bad_row_is_counted_and_costs_only_itself(lab, log, damage, reason):
    lines = log.splitlines()
    lines[20] = damage(lines[20])
    intake = lab.analyze("\n".join(lines).encode(errors="surrogateescape")).intake
    assert (intake.flows, intake.skipped) == (59, {reason: 1})


def test_a_log_cut_inside_a_number_does_not_use_that_row(lab, log):
    intake = lab.analyze(gzip.compress(log[: log.rindex("\t40\t-") + 2].encode())).intake
    assert (intake.flows, intake.cut) == (59, "the file is cut off in its last row")


def test_an_endless_line_is_refused(lab, log):
    assert "a line is longer" in lab.analyze(log.encode() + b"x" * 20_000_000).intake.cut


def test_another_kind_of_log_is_refused_by_what_it_lacks(lab, log):
    with pytest.raises(NetSentinelError, match="not a Zeek conn log: its header lacks conn_state"):
        lab.analyze(log.replace("conn_state", "query").encode())


@given(st.lists(st.lists(st.integers(0, 20), max_size=30), max_size=8), st.integers(1, 40))
def test_the_sorter_is_a_stable_sort(parts, run):
    added = []
    with Sorter.spill_file() as file:
        sorter = Sorter(file, run)
        for clocks in parts:
            events = np.zeros(len(clocks), EVENT)
            events["clock"], events["flow"] = clocks, np.arange(len(clocks)) + len(added)
            added += events[["clock", "flow"]].tolist()
            sorter.add(events)
        assert [event for events in sorter for event in events[["clock", "flow"]].tolist()] == sorted(added)


def test_public_logs(shared):
    folder = shared / "conformance/logs"
    cases = csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t")
    cases = [c for c in cases if c["kind"] == "zeek-tsv" and c["flow_rows"] != "0" and "refusal" not in c["note"]]
    assert len(cases) >= 18
    for case in cases:
        intake = analyze(folder / case["file"]).intake
        broken = intake.skipped.total() - intake.skipped["not a conn row"]
        assert (intake.flows, broken) == (int(case["flow_rows"]), int(case["broken_lines"])), case["file"]
