import gzip
import re
import tracemalloc
from datetime import UTC, datetime

import numpy as np
import pytest
from logbook import Reading, lines, rows_of, tsv, write, zeek_record
from traffic import CLIENT, SERVER, exchange, icmp, scan, udp

from netsentinel import NetSentinelError, analyze
from netsentinel.flows.records import Locality
from netsentinel.logs.lines import MAX_LINE
from netsentinel.support.stream import zstd


def events_of(path):
    return Reading(path, batch_size=1000).events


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
    "renamed columns": lambda log: log.replace("id.orig_h\tid.orig_p", "src\tsrc_port"),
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
        (lambda row: "#N/A" + row[17:], "bad ts"),
        (lambda row: "9" + row, "bad ts"),
        (lambda row: row.replace(CLIENT, "10.0.0.256"), "bad id.orig_h"),
        (lambda row: row.replace("40000", "70000", 1), "bad id.orig_p"),
        (lambda row: row.replace("\tC", "\t\x1b", 1), "bad uid"),
        (lambda row: row.replace("\tC", "\t" + "C" * 30, 1), "bad uid"),
        (lambda row: row + " " * MAX_LINE, "longer than 2 MiB"),
        (lambda row: row.replace("REJ", "\udcff"), "bad conn_state"),
        (lambda row: row.replace("Sr\t1", "Sr\t-1"), "bad orig_pkts"),
    ],
)
def test_a_bad_row_is_counted_and_costs_only_itself(lab, log, damage, reason):
    rows = log.splitlines()
    rows[20] = damage(rows[20])
    intake = lab.analyze("\n".join(rows).encode(errors="surrogateescape")).intake
    assert (intake.flows, intake.skipped) == (59, {reason: 1})


def test_a_log_cut_inside_a_number_does_not_use_that_row(lab, log):
    intake = lab.analyze(gzip.compress(log[: log.rindex("\t40\t-") + 2].encode())).intake
    assert (intake.flows, intake.cut) == (59, "the file is cut off in its last row")


def test_an_endless_line_is_refused_early_and_in_little_memory(lab, log):
    write(lab.input, zstd.compress(log.encode()) + zstd.compress(b"x" * 2**24) * 4096)  # 64 GiB
    Reading(lab.out / "conn.log")  # compiling is not to be measured
    tracemalloc.start()
    read, (_, peak) = Reading(lab.input), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(read.flows), read.intake.cut) == (60, "a line is longer than 64 MiB")
    assert peak < 80e6


def test_another_kind_of_log_is_refused_by_what_it_lacks(lab, log):
    with pytest.raises(NetSentinelError, match="not a Zeek conn log: its header lacks conn_state"):
        lab.analyze(log.replace("conn_state", "query").encode())


def as_json(log, change=lambda record: record):
    return lines(change(zeek_record(row)) for row in rows_of(log))


def nested(record):
    ends = {name[3:]: record.pop(name) for name in list(record) if name.startswith("id.")}
    return record | {"id": ends, "notes": [{"ts": '\\"}', "more": [[], {}]}, None]}


AS_JSON = {
    "stock": as_json,
    "spaces": lambda log: as_json(log).replace(',"', ', "').replace('":', '": '),
    "iso times": lambda log: re.sub(r'(?<="ts":)[\d.]+', lambda found: f'"{iso(found)[:-5]}Z"', as_json(log)),
    "milliseconds": lambda log: as_json(log, lambda record: record | {"ts": round(record["ts"] * 1000)}),
    "exponents": lambda log: as_json(log).replace("0.001", "1E-3"),
    "nulls": lambda log: as_json(log, lambda record: record | {"local_orig": None, "service": None}),
    "underscores": lambda log: as_json(log).replace('"id.', '"id_'),
    "nested": lambda log: as_json(log, nested),
    "windows": lambda log: "\ufeff" + as_json(log).replace("\n", "\r\n"),
    "an array": lambda log: "[" + as_json(log).rstrip().replace("\n", ",\n") + "]",
    "no line break between files": lambda log: as_json(log).replace("\n", "", 1),
    "after columns": lambda log: tsv(rows_of(log)[:30]) + lines(map(zeek_record, rows_of(log)[30:])),
    "before columns": lambda log: lines(map(zeek_record, rows_of(log)[:30])) + tsv(rows_of(log)[30:]),
}


@pytest.mark.parametrize("form", AS_JSON)
def test_json_gives_the_same_events(lab, log, form):
    saved = Reading(write(lab.input, AS_JSON[form](log)))
    assert saved.events.tolist() == events_of(lab.out / "conn.log").tolist()
    assert not saved.intake.skipped and not saved.intake.warnings


@pytest.mark.parametrize("glued", [False, True])
def test_json_torn_anywhere_costs_one_line(lab, log, glued):
    first, torn, *rest = as_json(log).splitlines(True)[:4]
    for length in range(1, len(torn) - 1):
        read = Reading(write(lab.input, "".join([first, torn[:length], "" if glued else "\n", *rest])))
        assert (len(read.flows), read.intake.skipped) == (3 - glued, {"torn JSON": 1}), length


def test_json_may_not_nest_for_ever(lab, log):
    deep = '{"ts":' + "[" * 100_000 + "]" * 100_000 + "}\n"
    assert Reading(write(lab.input, as_json(log) + deep)).intake.skipped == {"torn JSON": 1}


@pytest.mark.parametrize("spell", [tsv, lambda rows, path: lines(zeek_record(row) | {"_path": path} for row in rows)])
def test_other_logs_in_the_same_file_are_counted(lab, log, spell):
    rows, weird = rows_of(log), [{"ts": "1.0", "name": "orig_h #fields"}] * 3
    interim = [row | {"orig_pkts": "9"} for row in rows[:2]]
    parts = ((weird, "weird"), (rows[:9], "conn"), (interim, "conn_long"), (weird, "weird"), (rows[9:], "conn"))
    read = Reading(write(lab.input, "".join(spell(*part) for part in parts)))
    assert (len(read.flows), read.intake.skipped) == (60, {"of other kinds": 8})


def test_locality_follows_the_sender(lab):
    lab.analyze(
        [(0, udp(CLIENT, 999, SERVER, 7000)), (1, udp(SERVER, 123, CLIENT, 5000)), (2, icmp(CLIENT, SERVER, 8))]
    )
    rows = rows_of((lab.out / "conn.log").read_text())
    for row in rows:
        row |= {"local_orig": "T", "local_resp": "F"} if row["proto"] == "udp" else {}
    flows = Reading(write(lab.input, tsv(rows))).flows
    assert flows[["turned", "locality"]].tolist() == [
        (False, Locality.KNOWN | Locality.SRC),
        (True, Locality.KNOWN | Locality.DST),
        (False, 0),
    ]


def test_missing_counts_stay_zero_and_change_no_outcome(lab):
    pings = [(2, icmp(CLIENT, SERVER, 8)), (2.1, icmp(SERVER, CLIENT, 0)), (3, icmp(SERVER, "10.0.0.9", 8))]
    midstream = exchange("<PA:10 >A", time=4, sport=50000)
    lab.analyze(scan([1]) + scan([2], script=">S") + [(1, udp(SERVER, 123, CLIENT, 5000)), *pings, *midstream])
    whole, rows = Reading(lab.out / "conn.log").flows, rows_of((lab.out / "conn.log").read_text())
    bare = [{name: text for name, text in row.items() if not name.endswith(("_pkts", "_ip_bytes"))} for row in rows]
    flows = Reading(write(lab.input, tsv(bare))).flows
    assert not any(flows[name].any() for name in ("packets", "bytes", "reply_packets", "reply_bytes"))
    fields = ["start", "ends", "outcome", "turned"]
    assert sorted(flows[fields].tolist()) == sorted(whole[fields].tolist())
