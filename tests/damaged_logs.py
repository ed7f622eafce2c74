"""Logs with random damage, for a test and for benchmarks/fuzz_logs.py."""

import random

import logbook
import numpy as np
from logbook import Reading, alert, lines, netflow, tsv, write, zeek_record
from name_logs import NAME_LOGS

from netsentinel import NetSentinelError
from netsentinel.support.times import END_OF_TIME

HEADER = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration conn_state local_orig local_resp history "
    "orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes ip_proto"
)
ROWS = [
    dict(zip(HEADER.split(), row.split(), strict=True))
    for row in (
        "1700000000.000001 Ca 10.0.0.1 40000 10.0.1.1 80 tcp 700.5 SF T F ShADadFf 90 5000 70 90000 6",
        "1700000001.5 Cb 2001:db8::1 5000 2001:db8::2 123 udp - SHR - - ^d 0 0 1 476 17",
        "1700000002 Cc 10.0.0.1 8 255.255.255.255 0 icmp 0.25 OTH F F D 2 168 0 0 1",
    )
]
SEEDS = {
    "columns": [
        tsv(ROWS) + NAME_LOGS["zeek"],
        tsv(ROWS).replace("\t", '","'),
        tsv([row | {"ts": logbook.iso(row["ts"])} for row in ROWS]).replace("\t", " "),
        logbook.argus(ROWS),
    ],
    "json": [
        lines(map(zeek_record, ROWS)) + NAME_LOGS["zeek json"],
        *(logbook.eve(ROWS) + text for name, text in NAME_LOGS.items() if name.startswith("eve")),
        lines([alert(ROWS[0], "ET")]) + netflow(ROWS),
    ],
}
TOKENS = [
    *(bytes([code]) for code in b'\0\t\n\r "#,-./:;[\\]{}e09\xff'),
    *(b"9" * length for length in (5, 12, 13, 18, 19, 40)),
    *b"e-400 e18 null true (empty) \\u \\ud800 \\x :: #fields\t \xef\xbb\xbf \xb2 #path\tconn_long".split(b" "),
    b"[" * 70,
    b"a" * 300,
]


def mutate(text, draw):
    text = bytearray(text)
    for _ in range(draw.choice([1, 1, 2, 4, 16])):
        at, other = draw.randrange(len(text) + 1), draw.randrange(len(text) + 1)
        new = draw.choice([b"", draw.choice(TOKENS), draw.choice(TOKENS), text[other : other + 40], draw.randbytes(1)])
        text[at : at + draw.choice([0, 1, 1, 3, 20, 200])] = new
    return bytes(text)


def try_one(parser, seed, folder):
    """The seed, then damaged copies of it. Returns the number of flows."""
    draw = random.Random(seed)
    clean = draw.choice(SEEDS[parser]).encode()
    text = b"".join(mutate(clean, draw) for _ in range(draw.choice([1, 30])))
    try:
        read = Reading(write(folder / "log", text))
    except NetSentinelError:
        return 0
    events, names = read.events, read.names
    assert (np.diff(events["clock"]) >= 0).all() and (np.diff(names["clock"]) >= 0).all()
    assert all((events[name] >= 0).all() for name in ("ts", "span", "packets", "bytes", "reply_packets", "reply_bytes"))
    assert (events["start"] <= END_OF_TIME).all() and all(uid.decode().isprintable() for uid in events["uid"])
    return len(read.flows)
