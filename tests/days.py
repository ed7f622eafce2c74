"""Quickly built synthetic conn logs, for what takes hours. A row is a tuple, with its time in seconds first."""

import functools
import itertools
import random

from traffic import START, host

HOUR, DAY = 3600, 86_400
MIDNIGHT = START - START % DAY
DESKTOP, SERVER, OUTSIDER = "10.0.0.7", "10.0.1.1", "203.0.113.9"
FIELDS = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration conn_state history "
    "orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes orig_bytes local_orig local_resp"
)
_ports = itertools.cycle(range(20_000, 60_000))


def session(time, src=DESKTOP, dst=OUTSIDER, port=443, sent=1500, back=4000, lasts=0.2, proto="tcp", **more):
    packets = more.get("packets") or (8 + sent // 1400, 8 + back // 1400)
    state, history = more.get("state") or ("SF", "ShADadFf" if proto == "tcp" else "Dd")
    sport, claimed = more.get("sport") or next(_ports), more.get("claimed", "-")
    counts = (packets[0], sent, packets[1], back, claimed)
    return (time, src, sport, dst, port, proto, lasts, state, history, *counts, *more.get("local", "--"))


def probe(time, src=DESKTOP, dst=OUTSIDER, port=443, proto="tcp", size=60, **more):
    state = ("S0", "S" if proto == "tcp" else "D")
    return session(time, src, dst, port, size, 0, 0, proto, packets=(1, 0), state=state, **more)


def queries(time, count, size, lasts=0.01, **more):
    volume = count * (28 + size)
    return session(time, DESKTOP, "10.0.0.53", 53, volume, 2 * volume, lasts, "udp", packets=(count, count), **more)


def beat(start, hours, every, jitter=0.0):
    """Times, with each gap up to `jitter` of itself longer or shorter."""
    draw, time = random.Random(2).uniform, start
    while time < start + hours * HOUR:
        yield time
        time += every * draw(1 - jitter, 1 + jitter)


@functools.cache
def office(hours=8):
    """Twenty desktops that browse, ask a resolver and use a file server."""
    chance, rows = random.Random(3), []
    for _ in range(400 * hours):
        time, desktop = chance.uniform(0, hours * HOUR), host(chance.randrange(1, 21), "10.0.0.0")
        sent, back = int(chance.lognormvariate(8, 1)), int(chance.lognormvariate(10, 1.5))
        site = host(70_001 * int(chance.paretovariate(0.4) % 3000), "20.0.0.0")
        there = (SERVER, 445) if chance.random() < 0.1 else (site, 443)
        rows.append(session(time, desktop, "10.0.0.53", 53, 75, 140, 0.01, "udp", packets=(1, 1)))
        rows.append(session(time + 0.02, desktop, *there, sent, back, chance.expovariate(1 / 30)))
    return rows


def noise(hours=8, target=SERVER):
    """The Internet's probes: a stranger every half minute."""
    chance = random.Random(4)
    return [
        probe(chance.uniform(0, hours * HOUR), host(chance.randrange(1 << 28), "32.0.0.0"), target, port)
        for port in chance.choices(range(1, 9000), k=120 * hours)
    ]


def conn_log(rows):
    lines = ["#separator \\x09", "#fields\t" + "\t".join(FIELDS.split())]
    for number, (time, *rest) in enumerate(sorted(rows, key=lambda row: row[0])):
        lines.append("\t".join(map(str, (f"{MIDNIGHT + time:.6f}", f"C{number}", *rest))))
    return "\n".join([*lines, ""]).encode()
