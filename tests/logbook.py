"""The rows of a conn log, written again as other tools would. All of it is synthetic."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np

from netsentinel.flows.names import join_names
from netsentinel.flows.records import EVENT, join_events
from netsentinel.inputs import Inputs

NUMBERS = ("ts", "duration", "_p", "_bytes", "_pkts", "ip_proto", "qtype", "rtt", "trans_depth")
FLAGS = {"s": 0x02, "h": 0x12, "a": 0x10, "d": 0x18, "f": 0x11, "r": 0x04}
ARGUS_HEADER = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcPkts,SrcBytes,Label\n"


def rows_of(log):
    lines = log.splitlines()
    names = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    return [dict(zip(names, line.split("\t"), strict=True)) for line in lines if not line.startswith("#")]


def tsv(rows, path="conn"):
    header = f"#separator \\x09\n#path\t{path}\n#fields\t" + "\t".join(rows[0]) + "\n"
    return header + "".join("\t".join(map(str, row.values())) + "\n" for row in rows)


def lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def zeek_record(row):
    def value(name, text):
        if name.endswith(NUMBERS) and name != "tunnel_parents":
            return json.loads(str(text))
        return (
            text.split(",") if name == "answers" else {"T": True, "F": False}.get(text * name.startswith("local"), text)
        )

    return {name: value(name, text) for name, text in row.items() if text not in ("-", "(empty)")}


def iso(seconds, form="%Y-%m-%dT%H:%M:%S.%f%z"):
    return datetime.fromtimestamp(float(seconds), UTC).strftime(form)


def _duration(row):
    return Decimal(0 if row["duration"] == "-" else row["duration"])


def _sent(row, side):
    """Packets, frame bytes and TCP flags."""
    flags = 0
    for letter in row["history"]:
        flags |= FLAGS.get(letter.lower(), 0) * (letter.isupper() == (side == "orig"))
    packets = int(row[f"{side}_pkts"])
    return packets, int(row[f"{side}_ip_bytes"]) + 14 * packets, flags


def eve_event(row, kind, number=0, turned=False, **more):
    src, dst = ("resp", "orig") if turned else ("orig", "resp")
    event = {"timestamp": iso(row["ts"]), "flow_id": 10**15 + number, "event_type": kind}
    event |= {"src_ip": row[f"id.{src}_h"], "dest_ip": row[f"id.{dst}_h"], "proto": row.get("proto", "tcp").upper()}
    ports = ("icmp_type", "icmp_code") if event["proto"] == "ICMP" else ("src_port", "dest_port")
    return event | dict(zip(ports, (int(row[f"id.{src}_p"]), int(row[f"id.{dst}_p"])), strict=True)) | more


def _span(row):
    return {"start": iso(row["ts"]), "end": iso(Decimal(row["ts"]) + _duration(row)), "age": int(_duration(row))}


def eve_flow(row, number):
    (sent, size, flags), (replies, reply_size, reply_flags) = _sent(row, "orig"), _sent(row, "resp")
    flow = {"pkts_toserver": sent, "pkts_toclient": replies, "bytes_toserver": size, "bytes_toclient": reply_size}
    flow |= _span(row) | {"state": "established" if replies else "new", "reason": "timeout", "alerted": False}
    tcp = {
        "tcp_flags": f"{flags | reply_flags:02x}",
        "tcp_flags_ts": f"{flags:02x}",
        "tcp_flags_tc": f"{reply_flags:02x}",
    }
    return eve_event(row, "flow", number, flow=flow, **({"tcp": tcp} if row["proto"] == "tcp" else {}))


def eve_netflows(row, number):
    for side in ("orig", "resp"):
        packets, size, flags = _sent(row, side)
        if packets:
            netflow = {"pkts": packets, "bytes": size} | _span(row)
            yield eve_event(row, "netflow", number, side == "resp", netflow=netflow, tcp={"tcp_flags": f"{flags:02x}"})


def eve(rows):
    return lines(eve_flow(row, number) for number, row in enumerate(rows))


def netflow(rows):
    return lines(event for number, row in enumerate(rows) for event in eve_netflows(row, number))


def alert(row, signature, **options):
    return eve_event(row, "alert", alert={"signature": signature}, flow={"start": "no time"}, **options)


def argus(rows):
    text = ARGUS_HEADER
    for row in rows:
        (sent, size, flags), (replies, reply_size, reply_flags) = _sent(row, "orig"), _sent(row, "resp")
        state = "_".join("".join(c for n, c in enumerate("FSRPA") if each >> n & 1) for each in (flags, reply_flags))
        cells = [
            iso(row["ts"], "%Y/%m/%d %H:%M:%S.%f"),
            _duration(row),
            row["proto"],
            row["id.orig_h"],
            row["id.orig_p"],
        ]
        cells += ["   ->", row["id.resp_h"], row["id.resp_p"], state, sent + replies, size + reply_size, sent, size, ""]
        text += ",".join(map(str, cells)) + "\n"
    return text


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="surrogateescape"))
    return path


class Reading:
    """All that a source gives."""

    def __init__(self, paths, **options):
        with Inputs(paths, **options) as inputs:
            self.batches = list(inputs)
        self.events = join_events([np.empty(0, EVENT), *(batch.events for batch in self.batches)])
        self.names = join_names([batch.names for batch in self.batches])
        self.flows = self.events[self.events["opens"]]
        self.intake, self.reached = inputs.intake, json.loads(json.dumps(inputs.reached()))
