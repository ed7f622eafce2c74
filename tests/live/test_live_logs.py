"""Following logs and listening for EVE: each record once, on a clock that nothing upsets."""

import gzip
import json
import os
import random
import shutil
import socket

import numpy as np
import pytest
from live_logs import COLUMNS, append, eve_row, fields, header, json_row, row, scan_rows
from logbook import eve_netflows
from sensors import until
from traffic import CLIENT, SERVER, START, pcap, scan

from netsentinel.flows.records import EVENT, join_events
from netsentinel.live.logs import feeds, followed
from netsentinel.live.logs.follow import Follow
from netsentinel.live.logs.listener import Listener
from netsentinel.pipeline.stages import Pipeline
from netsentinel.rules.loader import load_rules
from netsentinel.settings.model import Settings
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import SECOND


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(feeds, "INTERVAL", 0)


class Reader:
    """Drives a source as the daemon does."""

    def __init__(self, make):
        self._make, self.batches = make, []
        self.source = make()
        self.source.start({})

    def read(self):
        self.batches += self.source.poll()
        while self.source.lag():
            self.batches += self.source.poll()
        return self.numbers()

    def restart(self):
        self.batches += self.source.flush()
        position = json.loads(json.dumps(self.source.position()))
        self.source.__exit__()
        self.source = self._make()
        self.source.start(position)

    def events(self):
        events = join_events([np.empty(0, EVENT), *(batch.events for batch in self.batches)])
        assert (np.diff(events["clock"]) >= 0).all()
        return events

    def numbers(self):
        return sorted(int(uid.lstrip(b"C")) for uid in self.events()["uid"][self.events()["opens"]])

    def seconds(self):
        return (self.events()["clock"] / SECOND - START).round(1).tolist()

    def alerts(self):
        pipeline = Pipeline(load_rules(), Settings())
        for batch in self.batches:
            pipeline.feed(batch)
        return [(each.behaviour, each.source) for each in pipeline.incidents() if each.alert]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "current").mkdir()
    return tmp_path / "current" / "conn.log"


@pytest.fixture
def reader(log):
    reader = Reader(lambda: Follow([log]))
    yield reader
    reader.source.__exit__()


def rows(numbers, spell=row, **what):
    return "".join(spell(number, **what) for number in numbers)


def test_a_log_that_is_not_there_yet_is_waited_for(log, reader):
    assert reader.read() == []
    assert list(reader.source.troubles.values()) == [f"waiting for a log at {log}"]
    append(log, header() + row(1))
    assert reader.read() == [1]
    assert not reader.source.troubles


@pytest.mark.parametrize("restart", [False, True])
def test_half_a_line_waits_for_the_rest(log, reader, restart):
    append(log, header() + row(1) + row(2)[:-9])
    assert reader.read() == [1]
    if restart:
        reader.restart()
    append(log, row(2)[-9:])
    assert reader.read() == [1, 2]
    assert not reader.source.skipped()


def test_a_renamed_file_is_read_until_its_writer_moves_on(log, reader):
    append(log, eve_row(1))
    reader.read()
    old = log.rename(log.with_name("anything"))
    log.touch()
    reader.read()
    append(old, eve_row(2))
    reader.restart()
    append(old, eve_row(3))
    append(log, eve_row(4))
    assert reader.read() == [1, 2, 3, 4]


def test_each_file_is_read_by_its_own_header(log, reader):
    append(log, header() + row(1))
    reader.read()
    log.unlink()
    turned = [COLUMNS[0], *COLUMNS[:0:-1], "tunnel_parents"]
    append(log, header(1, turned) + row(2, turned))
    reader.read()
    reader.restart()
    append(log, row(3, turned))
    assert reader.read() == [1, 2, 3]


def test_a_file_truncated_under_a_writer_that_does_not_append(log, reader):
    with log.open("w", buffering=1) as writer:
        writer.write(header() + row(1))
        reader.read()
        os.truncate(log, 0)
        writer.write(row(2) + row(3))
    assert reader.read() == [1, 2, 3]


def rename(log, turn):
    log.rename(log.with_name(f"conn.2027-01-04-00-{turn:02}-00.log"))


def copy_and_truncate(log, turn):
    shutil.copy(log, log.with_name(f"conn.log.{turn}"))
    os.truncate(log, 0)


def archive(log, turn):
    (folder := log.parents[1] / "2027-01-04").mkdir(exist_ok=True)
    (folder / f"conn.{turn:02}:00:00-{turn + 1:02}:00:00.log.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("spell", [row, json_row, eve_row])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, archive])
def test_each_record_is_read_once_through_rotations_and_restarts(log, reader, rotate, spell, seed):
    draw, written, unwritten = random.Random(seed), 0, header() * (spell is row)
    for turn in range(40):
        count = draw.choice([1, 3, 100])
        unwritten, written = unwritten + rows(range(written, written + count), spell), written + count
        rotating = draw.random() < 0.3
        cut = len(unwritten) if rotating else draw.randrange(len(unwritten) + 1)
        append(log, unwritten[:cut])
        unwritten = unwritten[cut:]
        if draw.random() < 0.5:
            reader.read()
        if rotating:
            rotate(log, turn)
            unwritten = header(turn + 1) * (spell is row)
        if draw.random() < 0.2:
            reader.restart()
    append(log, unwritten + spell(written))
    assert reader.read() == list(range(written + 1))


def test_files_rotated_before_the_first_start_are_left_alone(log):
    append(old := log.with_name("conn.log.1"), header() + row(1))
    os.utime(old, (START, START))
    append(log, header(1) + row(2))
    assert Reader(lambda: Follow([log])).read() == [2]


def test_a_folder_gives_flows_and_names(log):
    answer = {"ts": START, "id.orig_h": CLIENT, "id.orig_p": 9, "id.resp_h": "10.0.0.53", "id.resp_p": 53}
    append(log.with_name("dns.log"), json.dumps(answer | {"query": "example.org", "answers": [SERVER]}) + "\n")
    append(log.with_name("weird.log"), json_row(7))
    append(log, header() + scan_rows(0, time=10))
    reader = Reader(lambda: Follow([log.parent]))
    assert reader.read() == list(range(200))
    pipeline = Pipeline(load_rules(), Settings())
    for batch in reader.batches:
        pipeline.feed(batch)
    assert pipeline.incidents()[0].names == {SERVER: "example.org"}


def test_backlogs_are_read_in_step(log):
    for thread in range(2):
        append(log.with_name(f"eve.{thread}.json"), rows(range(thread, 30_000, 2), eve_row))
    reader = Reader(lambda: Follow([log.parent]))
    assert reader.read() == list(range(30_000))
    assert reader.source.oddities()["late flows"] < 50


def test_bad_lines_are_counted_and_passed(log, reader):
    append(log, header() + row(1) + "1\t2\n" + "x" * 3_000_000 + "\n" + row(2, src="nobody") + row(3))
    assert reader.read() == [1, 3]
    assert reader.source.skipped() == {"wrong number of fields": 1, "longer than 2 MiB": 1, "bad id.orig_h": 1}


def test_what_cannot_be_followed_is_named(log, reader):
    log.write_bytes(pcap(scan(range(100))))
    reader.read()
    assert list(reader.source.troubles.values()) == [f"{log}: a capture cannot be followed"]
    with pytest.raises(NetSentinelError, match="typo: no such folder"):
        Follow([log.parent / "typo" / "conn.log"])


def test_a_log_without_flows_is_a_trouble_until_one_comes(log, reader):
    append(log, '{"timestamp":"2027-01-04T12:00:00.000000+0000","event_type":"stats"}\n' * 200)
    reader.read()
    assert list(reader.source.troubles.values()) == [feeds.NO_FLOWS]
    append(log, eve_row(1))
    assert (reader.read(), reader.source.troubles) == ([1], {})


def test_a_log_that_stays_away_is_a_trouble(log, reader, monkeypatch):
    append(log, header() + row(1))
    reader.read()
    log.unlink()
    assert (reader.read(), reader.source.troubles) == ([1], {})
    monkeypatch.setattr(followed, "MAX_ABSENCE", 0)
    reader.read()
    assert list(reader.source.troubles.values()) == [f"waiting for a log at {log}"]
    append(log, header(1) + row(2))
    assert (reader.read(), reader.source.troubles) == ([1, 2], {})


def test_a_useless_header_is_a_trouble_for_as_long_as_it_is_in_force(log, reader):
    append(log, header(0, [name for name in COLUMNS if name != "proto"]))
    for _ in range(2):
        reader.read()
        assert "lacks proto" in reader.source.troubles["header"]
    append(log, header(1) + row(1))
    assert (reader.read(), reader.source.troubles) == ([1], {})


def test_a_netflows_directions_are_joined_across_reads(log, reader):
    pairs = [map(json.dumps, eve_netflows(fields(number), number)) for number in range(4)]
    written = [f"{line}\n" for pair in pairs for line in pair]
    for lines in (written[:2], written[2:3], written[3:6], written[6:7], []):  # the last never has its answer
        append(log, "".join(lines))
        reader.read()
    assert reader.events()[["packets", "reply_packets"]].tolist() == [(5, 5)] * 3 + [(5, 0)]


@pytest.mark.parametrize("restart", [False, True])
def test_suricatas_flows_are_used_once_zeek_has_been_silent_for_a_day(log, restart):
    reader = Reader(lambda: Follow([log.parent]))
    append(log, header() + row(1))
    for number, time in ((2, 10), (3, 86_000), (4, 87_000)):
        append(log.with_name("eve.json"), eve_row(number, time=time))
        reader.read()
        if restart:
            reader.restart()
    with reader.source:
        assert reader.read() == [1, 4]


def test_a_late_row_counts_at_the_watermark(log, reader):
    append(log, header() + row(1, time=100) + row(2, time=90))
    reader.read()
    reader.restart()
    append(log, row(3, time=50) + row(4, time=101))
    assert reader.read() == [1, 2, 3, 4]
    assert reader.seconds() == [90, 100, 100, 101]
    assert reader.source.oddities() == {"late flows": 1}


def test_a_late_long_stream_keeps_its_volume_and_its_rate(log, reader):
    append(log, header() + row(1, time=3600))
    reader.read()
    video = f"{START}\tC2\t{CLIENT}\t5004\t{SERVER}\t5004\tudp\t3600\tS0\tD\t7200000\t7200000000\t0\t0\t-\n"
    append(log, video + row(3, time=3601))
    reader.read()
    assert reader.events()["packets"].sum() == 7_200_010
    assert reader.alerts() == []


@pytest.mark.parametrize("last", [False, True])
def test_a_wild_timestamp_does_not_move_the_watermark(log, reader, last):
    append(log, header() + row(1) + row(2, time=3e9) + row(3) * (not last))
    reader.read()
    append(log, row(3) * last + row(4) + row(5))
    assert reader.read() == [1, 2, 3, 4, 5]
    assert reader.seconds()[-2:] == [4, 5]


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("step", [-86_400, 7 * 86_400])
def test_a_step_of_the_logs_clock_neither_blinds_nor_alarms(log, reader, step, at_once):
    append(log, header() + rows(range(100)))
    for first in range(100, 3100, 100):  # at one instant, these would be a flood
        if not at_once:
            reader.read()
        append(log, "".join(row(n, time=n + step) for n in range(first, first + 100)))
    append(log, scan_rows(4000, time=3100 + step, src="10.0.0.9"))
    reader.read()
    assert reader.alerts() == [("port-scan", "10.0.0.9")]


def test_time_passes_while_every_row_is_late(log, reader, monkeypatch):
    append(log, header() + row(0, time=1000))
    for second in range(1, 5):
        monkeypatch.setattr(feeds, "uptime", lambda second=second: second * SECOND)
        reader.read()
        append(log, row(second))
    assert reader.seconds() == [1000, 1001, 1002, 1003]


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    return tmp_path.joinpath("eve.sock").relative_to(tmp_path)


def connect(address, kind=socket.SOCK_STREAM):
    sender = socket.socket(socket.AF_UNIX, kind)
    sender.connect(str(address))
    return sender


def test_senders_do_not_tear_each_others_lines(address):
    reader = Reader(lambda: Listener(address))
    with reader.source, connect(address) as one:
        with connect(address) as other:
            one.sendall(eve_row(1).encode()[:50])
            other.sendall((eve_row(2) + eve_row(9)[:50]).encode())
            assert until(reader.read) == [2]
        one.sendall((eve_row(1)[50:] + rows(range(3, 9000), eve_row)).encode())
        reader.batches += reader.source.finish()
        assert reader.read() == list(range(1, 9000))
        assert reader.source.skipped() == {"cut off": 1}
    assert not address.exists()


def test_a_socket_whose_sender_has_left_is_a_trouble(address):
    reader = Reader(lambda: Listener(address))
    with reader.source:
        with connect(address) as sender:
            sender.sendall(eve_row(1).encode())
            until(lambda: reader.read() and not reader.source.troubles)
        until(lambda: reader.read() and "waiting for Suricata" in reader.source.troubles.get("socket", ""))


def test_a_sensor_that_is_still_starting_keeps_its_socket_and_what_is_sent(address):
    with Listener(address) as starting:
        with pytest.raises(NetSentinelError, match="another program is listening"):
            Listener(address)
        with connect(address) as sender:
            sender.sendall(eve_row(1).encode())
        assert until(Reader(lambda: starting).read) == [1]


def test_datagrams(address):
    reader = Reader(lambda: Listener(address, datagrams=True))
    with reader.source, connect(address, socket.SOCK_DGRAM) as sender:
        for text in (eve_row(1), "", eve_row(2).strip(), eve_row(3)):
            sender.send(text.encode())
        until(lambda: reader.read() == [1, 2, 3])


def test_only_a_stale_socket_is_replaced(address):
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(address))
        other.listen()
        with pytest.raises(NetSentinelError, match="another program is listening"):
            Listener(address)
    with Listener(address):
        assert address.stat().st_mode & 0o777 == 0o660
    address.write_text("precious")
    with pytest.raises(NetSentinelError, match="is not a socket"):
        Listener(address)
    assert address.read_text() == "precious"
