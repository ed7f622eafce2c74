"""Filters that find an incident's traffic in other tools.

They hold only addresses and numbers that we spelled ourselves, never a name from the traffic. They go by host, port
and time, so they may also take in other traffic between the same hosts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from netsentinel.flows.records import PROTOCOL_NAMES, SECOND, SLICE
from netsentinel.incidents.incident import Incident
from netsentinel.words import moment


class Scope(NamedTuple):
    hosts: list[str]  # each is at one end or the other, since tools differ on who began a flow
    proto: str | None
    port: int | None
    since: int  # epoch seconds
    until: int


def pivots(incident: Incident) -> dict[str, str]:
    """By tool."""
    first = incident.samples[0]
    scope = Scope(
        hosts=[host for host in (incident.source, incident.target) if host],
        proto=None if incident.port is None else PROTOCOL_NAMES[first.proto],
        port=incident.port,
        since=min(incident.start, *(sample.ts for sample in incident.samples)) // SECOND,
        until=(incident.end + SLICE) // SECOND + 1,  # for late answers
    )
    return {"Wireshark": _wireshark(scope), "Zeek": _zeek(scope), "Splunk": _splunk(scope), "Elastic": _elastic(scope)}


def _wireshark(scope: Scope) -> str:
    tests = [f"{'ipv6' if ':' in host else 'ip'}.addr == {host}" for host in scope.hosts]
    if scope.proto:
        tests.append(f"{scope.proto}.port == {scope.port}")
    return " && ".join([*tests, f"frame.time_epoch >= {scope.since}", f"frame.time_epoch < {scope.until}"])


def _zeek(scope: Scope) -> str:
    """conn.log, dns.log, http.log and most others begin with the same six columns."""
    tests = [*_either_end(scope, '$3 == "{0}" || $5 == "{0}"', "$4 == {0} || $6 == {0}"), f"$1 >= {scope.since}"]
    return f"awk -F'\\t' '{' && '.join(tests)} && $1 < {scope.until}' conn.log"


def _splunk(scope: Scope) -> str:
    """In the fields of its Common Information Model."""
    tests = _either_end(scope, 'src_ip="{0}" OR dest_ip="{0}"', "src_port={0} OR dest_port={0}")
    return " ".join([*tests, f"earliest={scope.since}", f"latest={scope.until}"])


def _elastic(scope: Scope) -> str:
    """KQL, in the fields of its Common Schema."""
    tests = _either_end(scope, 'source.ip: "{0}" or destination.ip: "{0}"', "source.port: {0} or destination.port: {0}")
    since, until = (f"{moment(time * SECOND):%Y-%m-%dT%H:%M:%SZ}" for time in (scope.since, scope.until))
    return " and ".join([*tests, f'@timestamp >= "{since}"', f'@timestamp < "{until}"'])


def _either_end(scope: Scope, host_test: str, port_test: str) -> Iterable[str]:
    yield from (f"({host_test.format(host)})" for host in scope.hosts)
    if scope.proto:
        yield f"({port_test.format(scope.port)})"
