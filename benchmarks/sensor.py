"""`netsentinel run`: how soon it alerts, what kills cost, its rate beside Suricata's, and a month of traffic.

Needs root, nmap, hping3, tcpreplay, suricata and the shared folder. Every packet stays on a veth pair between two new
network namespaces. Run `rate` on an idle machine.
"""

import argparse
import contextlib
import gzip
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import NamedTuple

from common import SHARED, machine, print_table
from pipeline import FLOWS_ONLY

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sensors import ATTACKS, VICTIMS, Sensor, Wire, gist, id_of, until
from traffic import browsing, host, read_log, scan

KILLS, DAYS, DAY = 20, 30, 86_400
LOADS = {"office": (20_000, 40), "flood": (2_000_000, 10)}  # flows, and seconds of sending them with new addresses
STEP, SLOWEST = 1.4, 20_000  # between the rates that are tried, and packets a second
ROOMY_TABLE = "memcap: 4gb, hash-size: 2097152"  # Suricata's default is far too small for a flood
# A ring as large as ours, over its two threads.
RING = "af-packet: [{interface: tap0, cluster-id: 99, tpacket-v3: yes, ring-size: 20000, block-size: 262144}]\n"


class Trial(NamedTuple):
    rate: float  # as sent
    lost: int
    cpu: float  # seconds for each packet, until the program has exited


def cpu_of(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes_of(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def latency(folder):
    rows = []
    with Wire(folder) as wire, Sensor(folder, "-i", "tap0", wire=wire) as sensor:
        for name, attack in ATTACKS.items():
            began, before = time.monotonic(), len(sensor.alerts())
            wire.run(wire.far, *attack.command.split(), check=False)
            until(lambda before=before: len(sensor.alerts()) > before)
            took = time.monotonic() - began
            time.sleep(10)
            rows.append([name, f"{took:.1f}", ", ".join(gist(alert)[0] for alert in sensor.alerts()[before:])])
    print_table(["Attack", "Seconds from its start to eve.json", "Alerts"], rows)


def idle(folder, seconds=30):
    rows = []
    (log := folder / "zeek").mkdir()
    with Wire(folder) as wire:
        for name, source, work in (
            ("A silent tap", ("-i", "tap0"), lambda: time.sleep(seconds)),
            ("A silent folder of logs", ("--follow", log), lambda: time.sleep(seconds)),
            ("A tap with 3 sessions a second", ("-i", "tap0"), lambda: wire.replay(browsing(seconds))),
        ):
            with Sensor(folder, *source, wire=wire, out=folder / name) as sensor:
                began, cpu = time.monotonic(), cpu_of(sensor.process)
                work()
                share = (cpu_of(sensor.process) - cpu) / (time.monotonic() - began)
                rows.append([name, f"{share:.1%}", f"{megabytes_of(sensor.process):.0f}"])
    print_table(["Source", "Of one core", "MB"], rows)


def kills(folder):
    """One flood goes on throughout. Before each kill there is a new scan, and every alert so far is labelled."""
    (settings := folder / "settings.yaml").write_text("sensor: {checkpoint_every: 2s}")
    flood = f"timeout 900 hping3 -I out0 -n -q -S -p 80 --rand-source -i u2000 {VICTIMS[0]}".split()
    draw, labelled = random.Random(1), set()
    with (
        Wire(folder) as wire,
        Sensor(folder, "-i", "tap0", "--config", settings, wire=wire) as sensor,
        running(wire.command(wire.far, *flood)),
    ):
        until(sensor.alerts)
        for number in range(KILLS):
            wire.replay(scan(range(1, 200), pace=0.001, client=host(number), server=host(number << 8, "10.3.0.1")))
            time.sleep(draw.uniform(4.5, 8))  # about when its alert is due
            with sensor.store() as store:
                for id in {each.incident.id for each in store.incidents.find() if each.incident.alert} - labelled:
                    store.labels.give(id, malicious=True)
                    labelled.add(id)
            written = sensor.alerts()
            sensor.kill()
            if draw.random() < 0.3:  # and once more while it starts
                sensor.start(wait=False)
                time.sleep(draw.uniform(0, 3))
                sensor.kill()
            sensor.start()
            assert sensor.alerts()[: len(written)] == written, "a written alert was lost"
        sensor.stop()
        alerts = sensor.alerts()
        with sensor.store() as store:
            stored = {each.incident.id for each in store.incidents.find() if each.incident.alert}
            kept = {label.about for label in store.labels.given()}
        repeated = len(alerts) - len({alert["dest_ip"] for alert in alerts})
        unwritten = len(stored ^ set(map(id_of, alerts))) + abs(len(read_log(sensor.out / "notice.log")) - len(alerts))
    header = ["Kills", "Alerts", "Raised twice", "Missing from a log or the store", "Labels", "Labels lost"]
    print_table(header, [[KILLS, len(alerts), repeated, unwritten, len(labelled), len(labelled - kept)]])


@contextlib.contextmanager
def running(command, log=subprocess.DEVNULL):
    with subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT) as process:
        try:
            yield process
        finally:
            process.terminate()


def replay_and_stop(wire, process, capture, seconds, rate):
    """The packets sent, their rate, and the program's CPU time for each."""
    before, pace = cpu_of(process), f"--pps={rate:.0f} --pps-multi=100" if rate else "--topspeed"
    words = f"tcpreplay -i out0 --preload-pcap --unique-ip --loop=0 --duration={seconds} {pace}".split()
    report = wire.run(wire.far, *words, capture).stdout
    sent, reached = int(re.search(r"Actual: (\d+)", report)[1]), float(re.search(r"([\d.]+) pps", report)[1])
    time.sleep(3)  # for what is still in the ring
    process.terminate()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    return sent, reached, (cpu_of(process) - before) / sent


def ours(wire, folder, *load):
    with Sensor(folder, "-i", "tap0", wire=wire) as sensor:
        sent, rate, cpu = replay_and_stop(wire, sensor.process, *load)
        seen = int(re.search(r"Stopped after ([\d,]+) packets", sensor.console())[1].replace(",", ""))
    return Trial(rate, sent - seen, cpu)


def suricata(wire, folder, *load):
    (settings := folder / "suricata.yaml").write_text(FLOWS_ONLY.replace("memcap: 4gb", ROOMY_TABLE) + RING)
    command = wire.command(wire.near, "suricata", "-c", settings, "--af-packet", "--disable-detection", "-l", folder)
    with (console := folder / "console").open("w") as log, running(command, log=log) as process:
        until(lambda: "Engine started" in console.read_text())
        sent, rate, cpu = replay_and_stop(wire, process, *load)
    seen, dropped = map(int, re.search(r"packets: (\d+), drops: (\d+)", console.read_text()).groups())
    return Trial(rate, sent - seen + dropped, cpu)


def rate(folder):
    """From the sender's top speed downward, until a program loses nothing."""
    rows = []
    for name, (flows, seconds) in LOADS.items():
        capture = folder / f"{name}.pcap"
        make_load = [sys.executable, SHARED / "tools" / "make-load", name, capture, "--flows", str(flows)]
        subprocess.run(make_load, check=True, stdout=subprocess.DEVNULL)
        for label, program in (("NetSentinel", ours), ("Suricata", suricata)):
            asked = None
            while True:
                with tempfile.TemporaryDirectory(dir=folder) as scratch, Wire(folder) as wire:
                    trial = program(wire, Path(scratch), capture, seconds, asked)
                print(f"{name}, {label}: {trial.lost:,} lost at {trial.rate:,.0f} a second", file=sys.stderr)
                if not trial.lost or trial.rate < SLOWEST:
                    break
                asked = min(asked or trial.rate, trial.rate) / STEP
            limit = "still loses packets" if trial.lost else "drops" if asked else "the sender"
            rows.append([name, label, f"{trial.rate:,.0f}", limit, f"{trial.cpu * 1e9:,.0f}"])
    print_table(["Load", "Program", "Packets a second with no drops", "Limit", "CPU ns a packet"], rows)


def campus_day(lines, day):
    """The same day again, except that a fifth of the outside hosts are new each time."""

    def renamed(address):
        mark = zlib.crc32(address.encode())
        stays = mark % 5 or ":" in address or address.startswith(("10.", "192.168.", "22", "23", "255."))
        return address if stays else host(zlib.crc32(bytes([day]), mark) >> 4, "32.0.0.0")

    for line in lines:
        if not line.startswith("#"):
            ts, uid, src, port, dst, rest = line.split("\t", 5)
            line = "\t".join([f"{float(ts) + day * DAY:.6f}", f"{uid}{day}", renamed(src), port, renamed(dst), rest])
        yield line.replace("#open\t", f"#open\t{day}-")


def month(folder):
    with gzip.open(SHARED / "labelled" / "campus" / "conn.log.gz", "rt") as file:
        lines = file.readlines()
    (logs := folder / "zeek").mkdir()
    rows, alerts = [], 0
    with Sensor(folder, "--follow", logs) as sensor:
        for day in range(DAYS):
            (folder / "next").write_text("".join(campus_day(lines, day)))
            cpu = cpu_of(sensor.process)
            (folder / "next").replace(logs / "conn.log")
            until(lambda day=day: sensor.count("line") == (day + 1) * len(lines))
            cpu, before, alerts = cpu_of(sensor.process) - cpu, alerts, sensor.count("alert")
            rows.append([day + 1, f"{cpu:.2f}", f"{megabytes_of(sensor.process):.0f}", alerts - before])
        sensor.stop()
        state = sum(path.stat().st_size for path in (sensor.out / "state").iterdir())
    print_table(["Day", "CPU seconds", "MB", "Alerts"], [rows[day - 1] for day in (1, 2, 3, 5, 10, 15, 20, 25, DAYS)])
    print(f"The state folder ends at {state / 1e6:.0f} MB.\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (latency, idle, kills, rate, month)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    print(machine(), end="\n\n")
    for name in chosen:
        with tempfile.TemporaryDirectory(prefix="netsentinel-") as scratch:
            parts[name](Path(scratch))
