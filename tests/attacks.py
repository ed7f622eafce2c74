"""Synthetic attacks that take hours or need history: how to make each one's rows, and how its alert begins."""

import random

from days import DESKTOP, HOUR, OUTSIDER, SERVER, beat, probe, queries, session
from traffic import host

T = 2.5 * HOUR  # by when there is history
NEIGHBOURS = [host(n, "10.0.2.0") for n in range(1, 201)]


def stranger(number):
    return host(number * 70_001, "60.0.0.0")


def guesses(count, every, port, src=DESKTOP, dst=SERVER, lasts=3):
    draw = random.Random(5).randrange
    return [session(T + n * every, src, dst, port, 2000 + draw(80), 2600, lasts) for n in range(count)]


ATTACKS = {
    "beacon": (
        lambda: [session(time) for time in beat(T, 5, 60)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 443/tcp about every 60 s, in 300 flows",
    ),
    "beacon with half its gap as jitter": (
        lambda: [session(time, port=80, sent=400) for time in beat(T, 5, 240, jitter=0.5)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 80/tcp",
    ),
    "beacon that was there from the start": (
        lambda: [session(time, port=8081) for time in beat(0, 8, 90, jitter=0.2)],
        "beacon: 10.0.0.7 called 203.0.113.9",
    ),
    "hourly beacon on an odd port": (
        lambda: [session(time, port=4444) for time in beat(0, 30, HOUR, jitter=0.1)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 4444/tcp",
    ),
    "beacon of three flows a call": (
        lambda: [session(time + 3 * n) for time in beat(T, 5, 300) for n in range(3)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 443/tcp about every 5 min",
    ),
    "beacon of a GET and a POST": (
        lambda: [session(time + n / 5, sent=500 + 900 * n) for time in beat(T, 5, 60) for n in range(2)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 443/tcp about every 60 s, in 600 flows",
    ),
    "slow ssh guessing": (lambda: guesses(1200, 15, 22), "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1"),
    "guessing in bursts": (
        lambda: [(row[0] + 1200 * n, *row[1:]) for n in range(8) for row in guesses(100, 1, 22)],
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1 on port 22/tcp with 800 flows",
    ),
    "guessing in the first hour": (
        lambda: [(row[0] - T + 1200, *row[1:]) for row in guesses(2000, 0.25, 445, dst="10.0.1.2")],
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.2 on port 445/tcp",
    ),
    "a few guesses from each of many": (
        lambda: [row for n in range(40) for row in guesses(20, 25, 22, stranger(n))],
        "password-guessing: 40 sources tried to log in to 10.0.1.1 on port 22/tcp with 800 flows",
    ),
    "gentle forged flood": (
        lambda: [probe(T + n / 80, stranger(n), SERVER, 80) for n in range(9000)],
        "flood: 9,000 sources flooded 10.0.1.1 on port 80/tcp with 9,000 flows",
    ),
    "beacon over udp": (
        lambda: [session(time, port=123, proto="udp", sent=300, packets=(1, 1)) for time in beat(T, 5, 30)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 123/udp",
    ),
    "beacon from many hosts": (
        lambda: [session(time, bot) for n, bot in enumerate(NEIGHBOURS[:30]) for time in beat(T + 7 * n, 4, 120)],
        "beacon: 30 sources called 203.0.113.9",
    ),
    "dead controllers": (
        lambda: [probe(time, dst=stranger(n), port=6667) for n in range(6) for time in beat(0, 4, 100, jitter=0.9)],
        "beacon: 10.0.0.7 kept calling 6 hosts on port 6667/tcp in vain",
    ),
    "new dead controller on the web's port": (
        lambda: [probe(time) for time in beat(T, 4, 30)],
        "beacon: 10.0.0.7 kept calling 203.0.113.9 on port 443/tcp in vain",
    ),
    "reverse shell": (
        lambda: [session(T, port=4444, sent=90_000, back=40_000, lasts=5 * HOUR, packets=(900, 700))],
        "long-connection: 10.0.0.7 stayed connected to 203.0.113.9 on port 4444/tcp for 5 h",
    ),
    "upload": (
        lambda: [session(T, sent=900_000_000, back=9_000_000, lasts=600)],
        "upload: 10.0.0.7 sent 900 MB to 203.0.113.9 on port 443/tcp",
    ),
    "upload in pieces": (
        lambda: [session(time, sent=2_000_000, back=30_000, lasts=2) for time in beat(T, 0.5, 9, jitter=0.9)],
        "upload: 10.0.0.7 sent 4",
    ),
    "dns tunnel in one flow": (lambda: [queries(T, 222, 76, lasts=25)], "dns-tunnel: 10.0.0.7 kept up a stream"),
    "dns tunnel with a port for each query": (
        lambda: [queries(T + 2 * n, 1, 190) for n in range(200)],
        "dns-tunnel: 10.0.0.7 sent 10.0.0.53 large DNS queries",
    ),
    "ssh guessing": (
        lambda: guesses(120, 5, 22, lasts=12),
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1 on port 22/tcp with 120 flows",
    ),
    "guessing on another port": (
        lambda: guesses(700, 1.5, 2222),
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1 on port 2222/tcp with 700 flows",
    ),
    "guessing at a web form": (lambda: guesses(900, 0.2, 443), "password-guessing: 10.0.0.7 sent 10.0.1.1 the same"),
    "guessing from a botnet": (
        lambda: [row for n in range(12) for row in guesses(100, 2, 3389, stranger(n))],
        "password-guessing: 12 sources tried to log in to 10.0.1.1 on port 3389/tcp",
    ),
    "guessing on many hosts": (
        lambda: [row for target in NEIGHBOURS[:8] for row in guesses(100, 2, 22, dst=target)],
        "password-guessing: 10.0.0.7 tried to log in to 8 hosts on port 22/tcp with 800 flows",
    ),
    "spreading": (
        lambda: [session(T + 40 * n, dst=target, port=445) for n, target in enumerate(NEIGHBOURS[:25])],
        "spreading: 10.0.0.7 began to connect to 26 hosts on port 445/tcp",  # with its file server
    ),
    "scan of a port every five minutes": (
        lambda: [probe(300 * n, dst="10.0.1.2", port=1000 + n) for n in range(150)],
        "port-scan: 10.0.0.7 slowly probed 150 ports on 10.0.1.2",
    ),
    "scan spread over many sources": (
        lambda: [probe(T + n / 4, stranger(n % 200), SERVER, 1000 + n) for n in range(1000)],
        "port-scan: 200 sources probed 1,000 ports on 10.0.1.1",
    ),
    "flood over a whole subnet": (
        lambda: [probe(T + n / 2000, stranger(n % 9000), NEIGHBOURS[n % 200], 80) for n in range(12_000)],
        "flood: 9,000 sources flooded 200 hosts on port 80/tcp with 12,000 flows",
    ),
    "outbound udp flood on random ports": (
        lambda: [probe(T + n / 2000, port=1 + n, proto="udp", size=1000) for n in range(9000)],
        "flood: 10.0.0.7 flooded 203.0.113.9 on 9,000 ports with 9,000 flows",
    ),
    "outbound flood on one five-tuple": (
        lambda: [session(T, DESKTOP, OUTSIDER, 80, 10**9, 0, 100, "udp", packets=(10**6, 0), state=("S0", "D"))],
        "flood: 10.0.0.7 flooded 203.0.113.9 on port 80/udp with 1,000,000 packets",
    ),
    "requests from one client": (
        lambda: [session(T + n / 400, OUTSIDER, SERVER, 80) for n in range(6000)],
        "flood: 203.0.113.9 flooded 10.0.1.1 on port 80/tcp with 6,000 flows",
    ),
    "requests from a botnet": (
        lambda: [session(T + n / 400, stranger(n % 500), SERVER, 80) for n in range(6000)],
        "flood: 500 sources flooded 10.0.1.1 on port 80/tcp with 6,000 flows",
    ),
}
