"""Alerts as Suricata EVE events. The schema forbids keys of our own, except in `alert.metadata`."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

from netsentinel.flows.records import ICMP, ICMPV6, TCP, UDP
from netsentinel.incidents.incident import Incident
from netsentinel.settings.model import SID_BASE
from netsentinel.support.times import moment

PROTOCOLS = {ICMP: "ICMP", TCP: "TCP", UDP: "UDP", ICMPV6: "IPv6-ICMP"}


def timestamp(time: int) -> str:
    return moment(time).strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def event(incident: Incident) -> dict[str, Any]:
    """The addresses and ports are those of the incident's first flow, which a SIEM can pivot on."""
    flow, definition = incident.samples[0], incident.definition
    metadata = {
        "incident": [incident.id],
        "mitre_technique_id": [definition.attack] if definition.attack else [],
        "netsentinel_behaviour": [incident.behaviour, *(also.behaviour for also in incident.also)],
        "netsentinel_summary": [incident.sentence, *(also.sentence for also in incident.also)],
        "netsentinel_votes": [vote.text for vote in incident.votes],
        "netsentinel_score": [f"{incident.score:.3f}"],
        "netsentinel_sources": [str(incident.sources)],
        "netsentinel_targets": [str(incident.targets)],
        "netsentinel_flows": [str(incident.flows)],
        "netsentinel_end": [timestamp(incident.end)],
        "netsentinel_uid": [flow.uid],
        "netsentinel_names": [*incident.names.values(), *filter(None, [incident.query])],
    }
    return {
        "timestamp": timestamp(incident.start),
        "event_type": "alert",
        **({"host": incident.sensor} if incident.sensor else {}),  # where Suricata puts its sensor-name
        "src_ip": flow.src,
        "dest_ip": flow.dst,
        **({"src_port": flow.src_port, "dest_port": flow.dst_port} if flow.proto in (TCP, UDP) else {}),
        "proto": PROTOCOLS.get(flow.proto, str(flow.proto)),
        "community_id": flow.community_id,
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": SID_BASE + definition.number,
            "rev": 1,
            "signature": f"NetSentinel {incident.behaviour}",
            "category": definition.category,
            "severity": definition.severity,
            "metadata": {key: values for key, values in metadata.items() if values},
        },
    }


def compact(value: Any) -> bytes:
    """JSON on one line, in printable ASCII. Half a surrogate pair, which strict readers refuse, becomes `?`."""
    whole = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return json.dumps(whole, separators=(",", ":")).encode()


def line(incident: Incident) -> bytes:
    return compact(event(incident)) + b"\n"


def write_eve(file: BinaryIO, alerts: Iterable[Incident]) -> None:
    file.writelines(map(line, alerts))
