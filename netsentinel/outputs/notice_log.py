"""Alerts as Zeek notices."""

from collections.abc import Iterable
from typing import BinaryIO

from netsentinel.flows.records import PROTOCOL_NAMES
from netsentinel.incidents.incident import Incident
from netsentinel.outputs import zeek
from netsentinel.support.times import SECOND

COLUMNS = {
    "ts": "time", "uid": "string", "id.orig_h": "addr", "id.orig_p": "port", "id.resp_h": "addr", "id.resp_p": "port",
    "fuid": "string", "file_mime_type": "string", "file_desc": "string", "proto": "enum", "note": "enum",
    "msg": "string", "sub": "string", "src": "addr", "dst": "addr", "p": "port", "n": "count", "peer_descr": "string",
    "actions": "set[enum]", "email_dest": "set[string]", "suppress_for": "interval",
    "remote_location.country_code": "string", "remote_location.region": "string", "remote_location.city": "string",
    "remote_location.latitude": "double", "remote_location.longitude": "double",
}  # fmt: skip


def as_json(incident: Incident) -> dict[str, object]:
    """`uid` and `id` are the first flow's. `src`, `dst` and `p` are set when all the flows share them."""
    flow = incident.samples[0]
    notice = {
        "ts": incident.start / SECOND,
        "uid": flow.uid,
        "id.orig_h": flow.src,
        "id.orig_p": flow.src_port,
        "id.resp_h": flow.dst,
        "id.resp_p": flow.dst_port,
        "proto": PROTOCOL_NAMES.get(flow.proto, "unknown_transport"),
        "note": "NetSentinel::" + incident.behaviour.title().replace("-", "_"),
        "msg": ". Also ".join([incident.sentence, *(also.sentence for also in incident.also)]),
        "sub": f"incident {incident.id}: {incident.because}",
        "src": incident.source,
        "dst": incident.target,
        "p": incident.port,
        "n": incident.flows,
        "peer_descr": incident.sensor or None,
        "actions": ["Notice::ACTION_LOG"],
        "email_dest": [],
        "suppress_for": 3600.0,
    }
    return {name: value for name, value in notice.items() if value is not None}


def _field(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value) or "(empty)"
    if isinstance(value, float):
        return f"{value:.6f}"
    return "-" if value is None else zeek.escape(str(value))


def row(incident: Incident) -> bytes:
    notice = as_json(incident)
    return "\t".join(_field(notice.get(name)) for name in COLUMNS).encode(errors="replace") + b"\n"


def write_notices(file: BinaryIO, alerts: Iterable[Incident], first: int, last: int) -> None:
    file.write(zeek.header("notice", COLUMNS, first))
    file.writelines(map(row, alerts))
    file.write(zeek.footer(last))
