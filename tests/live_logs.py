"""Log lines as Zeek and Suricata write them. A row's number is its client port and its uid."""

import json
from datetime import UTC, datetime

from traffic import CLIENT, SERVER, START

COLUMNS = [
    "ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "duration", "conn_state", "history",
    "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes", "tunnel_parents",
]  # fmt: skip


def header(opened=0, columns=COLUMNS):
    return f"#separator \\x09\n#path\tconn\n#open\t{opened}\n" + "\t".join(["#fields", *columns]) + "\n"


def fields(number, time=None, src=CLIENT, dst=SERVER, port=80, duration=0.1, refused=False, packets=5):
    ending = ("REJ", "Sr", 1, 60, 1, 40) if refused else ("SF", "ShADadFf", packets, 100 * packets, 5, 500)
    time = START + (number if time is None else time)
    return dict(
        zip(
            COLUMNS,
            (time, f"C{number}", src, 1 + number % 65000, dst, port, "tcp", duration, *ending, "-"),
            strict=True,
        )
    )


def row(number, columns=COLUMNS, **what):
    values = fields(number, **what)
    return "\t".join(str(values[name]) for name in columns) + "\n"


def json_row(number, **what):
    return json.dumps(fields(number, **what)) + "\n"


def eve_row(number, **what):
    values = fields(number, **what)
    start, end = (
        datetime.fromtimestamp(values["ts"] + since, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f%z")
        for since in (0, values["duration"])
    )
    sent, answered = ("02", "14") if values["conn_state"] == "REJ" else ("1b", "1b")
    event = {
        "timestamp": end, "flow_id": number, "event_type": "flow", "proto": "TCP",
        "src_ip": values["id.orig_h"], "src_port": values["id.orig_p"],
        "dest_ip": values["id.resp_h"], "dest_port": values["id.resp_p"],
        "flow": {
            "pkts_toserver": values["orig_pkts"], "pkts_toclient": values["resp_pkts"], "start": start, "end": end,
            "bytes_toserver": values["orig_ip_bytes"], "bytes_toclient": values["resp_ip_bytes"], "state": "closed",
        },
        "tcp": {"tcp_flags_ts": sent, "tcp_flags_tc": answered},
    }  # fmt: skip
    return json.dumps(event) + "\n"


def scan_rows(first, time, src=CLIENT, count=200, spell=row):
    return "".join(
        spell(n, time=time + (n - first) / 100, src=src, port=1 + n % 65000, refused=True)
        for n in range(first, first + count)
    )


def append(path, text):
    with path.open("a") as file:
        file.write(text)
