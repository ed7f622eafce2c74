"""An incident's packets, as another program reads them back."""

import subprocess

import dpkt
import pytest
from commands import run
from frames import LINKS, TUNNELS, fragments, pcapng
from receivers import program
from traffic import CLIENT, SERVER, SESSION, START, browsing, exchange, host, pcap, scan, udp

from netsentinel import analyze

SCAN = scan(range(1, 301), time=10)


def extract(lab, incident, *more, capture=None):
    return run(
        "extract", incident.id[:6], capture or lab.input, "-o", lab.out / "one.pcapng", "--state", lab.out, *more
    )


def extracted(lab, traffic, **options):
    (incident,) = lab.analyze(traffic, **options).alerts
    result = extract(lab, incident)
    assert result.exit_code == 0 and "Warning" not in result.stderr, result.output
    with (lab.out / "one.pcapng").open("rb") as file:
        return [(round(time - START, 6), frame) for time, frame in dpkt.pcapng.Reader(file)]


def in_order(packets):
    return sorted(((round(time, 6), frame) for time, frame in packets), key=lambda packet: packet[0])


def tshark(path, *options):
    return subprocess.run([program("tshark"), "-nr", path, *options], capture_output=True, text=True, check=True).stdout


def test_it_takes_the_scan_with_its_answers_and_nothing_else(lab):
    attack = SCAN + exchange(">S <SA >R", 11.005, port=443)
    later = exchange(">S <RA", 5000, port=7) + exchange(SESSION, 11, server="10.0.1.2")
    assert extracted(lab, attack + later + browsing(30)) == in_order(attack)
    assert (lab.out / "one.pcapng").stat().st_mode & 0o077 == 0


def test_a_flow_is_taken_whole_and_a_victims_real_clients_are_left(lab):
    flood = [p for n in range(3000) for p in exchange(">S", n / 1000, client=host(n))]
    retry = exchange(">S", 4, client=host(7))
    assert extracted(lab, flood + retry + exchange(SESSION, 1.5)) == in_order(flood + retry)


def test_a_session_is_followed_to_its_end(lab):
    script = ">S <SA >A >PA:30 <PA:30 >PA:30 <PA:30 >FA <FA >A"
    tries = [exchange(script, 2 * n, port=22, sport=30000 + n) for n in range(120)]
    slow = [(time + 20 * (step > 5), frame) for each in tries for step, (time, frame) in enumerate(each)]
    assert extracted(lab, slow + browsing(300)) == in_order(slow)


@pytest.mark.parametrize("wrap", [TUNNELS["udp vxlan"], TUNNELS["gre"], LINKS["qinq"][1]])
def test_frames_keep_their_wrapping(lab, wrap):
    attack, others = ([(time, wrap(frame)) for time, frame in packets] for packets in (SCAN, browsing(30)))
    assert extracted(lab, attack + others) == in_order(attack)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("wrap", [lambda frame: frame, TUNNELS["udp gtp"]])
def test_every_fragment_comes_along(lab, monkeypatch, order, wrap):
    def pieces(time, frame, ident):
        return [(time + n / 1e5, piece) for n, piece in enumerate(fragments(wrap(frame), 400, ident)[::order])]

    monkeypatch.setattr("netsentinel.capture.file.CHUNK", 4096)
    flood = [p for n in range(3000) for p in pieces(n / 1000, udp(host(n), 123, SERVER, 5000, bytes(900)), n)]
    others = [p for n in range(50) for p in pieces(n / 20 + 5e-4, udp(CLIENT, 9, "10.0.1.2", 9, bytes(900)), 9000 + n)]
    assert extracted(lab, flood + others) == in_order(flood)


def test_a_fragment_is_not_taken_for_sharing_its_id_with_one_that_is(lab):
    def pieces(time, n, port):
        return [(time, piece) for piece in fragments(udp(host(n), 123, SERVER, port, bytes(500)), 400, n)]

    flood = [p for n in range(1500) for p in pieces(n / 1000, n, 5000)]
    assert extracted(lab, flood + pieces(20, 1499, 9) + pieces(900, 1498, 9)) == in_order(flood)


def test_logs_and_earlier_extracts_in_a_folder_are_passed_over(lab, tmp_path):
    (incident,) = lab.analyze(SCAN).alerts
    folder = tmp_path / "sensor"
    folder.mkdir()
    (folder / "all.pcap").write_bytes(lab.input.read_bytes())
    (folder / "conn.log").write_bytes((lab.out / "conn.log").read_bytes())
    for name, *more in (["first"], ["second"], ["second", "--overwrite"]):
        result = run("extract", incident.id, folder, "-o", folder / name, "--state", lab.out, *more)
        assert "600 packets of 300 flows" in result.stdout, result.output


def test_no_link_or_folder_is_replaced(lab, tmp_path, monkeypatch):
    (incident,) = lab.analyze(SCAN).alerts
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").touch()
    (tmp_path / "link").symlink_to("empty")
    for output, message in (("link", "is a link"), ("out", "is a folder"), ("-", "not to standard output")):
        assert message in run("extract", incident.id, lab.input, "-o", output, "--state", lab.out).stderr
    assert (tmp_path / "link").is_symlink() and not (tmp_path / "-").exists()


def test_the_home_and_the_filter_of_the_analysis_are_remembered(lab, tmp_path):
    (tmp_path / "settings.yaml").write_text("home: 10.0.0.0/24")  # so that calls to the server go out
    calls = [p for n in range(300) for p in exchange(SESSION, 60 * n, port=4444, sport=30000 + n)]
    unread = exchange(SESSION, 90, port=4444, sport=999)
    options = {"config": tmp_path / "settings.yaml", "filter": "not port 999"}
    assert extracted(lab, calls + unread, **options) == in_order(calls)


def test_tshark_reads_several_link_types(lab):
    probes = [frame for _, frame in scan(range(1, 101), script=">S")]
    frames = [LINKS["cooked"][1](frame) if n % 2 else frame for n, frame in enumerate(probes)]
    (incident,) = lab.analyze(pcapng(frames, link_types=(1, 113))).alerts
    assert extract(lab, incident).exit_code == 0
    assert tshark(lab.out / "one.pcapng", "-Tfields", "-etcp.dstport").split() == [str(n) for n in range(1, 101)]


def test_each_incident_of_the_sample_is_what_tshark_finds(lab, sample):
    wanted = {"10.1.1.23": "ip.addr == 10.1.1.23 && ip.addr == 10.1.2.10", "198.51.100.7": "ip.addr == 198.51.100.7"}
    for incident in (each for each in analyze(sample, lab.out).incidents if each.source in wanted):
        assert extract(lab, incident, "--overwrite", capture=sample).exit_code == 0
        span = f"frame.time_epoch >= {incident.start / 1e6} && frame.time_epoch <= {incident.end / 1e6 + 0.01}"
        fields = "-Tfields", "-eframe.time_epoch", "-eframe.len", "-etcp.seq_raw"
        ours = tshark(lab.out / "one.pcapng", *fields)
        assert ours and ours == tshark(sample, "-Y", f"{wanted.pop(incident.source)} && {span}", *fields)
    assert not wanted


def test_what_cannot_be_done_is_named(lab, tmp_path):
    (incident,) = lab.analyze(SCAN).alerts
    other, output = tmp_path / "other.pcap", lab.out / "one.pcapng"
    other.write_bytes(pcap(browsing(5)))
    assert "has no packets of incident" in extract(lab, incident, capture=other).stderr
    assert "holds logs" in extract(lab, incident, capture=lab.out / "conn.log").stderr
    assert not output.exists()

    other.write_bytes(pcap(SCAN[:200]))
    assert "only 100 of the incident's 300 flows" in extract(lab, incident, capture=other).stderr
    assert "pass --overwrite" in extract(lab, incident).stderr
    assert "one of the inputs" in extract(lab, incident, "--overwrite", capture=output).stderr
    assert "600 packets of 300 flows" in extract(lab, incident, "--overwrite").stdout
    output.write_bytes(pcap(SCAN))
    assert "not written by NetSentinel" in extract(lab, incident, "--overwrite").stderr
    assert output.read_bytes() == pcap(SCAN)
