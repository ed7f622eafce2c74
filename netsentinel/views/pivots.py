"""Filters that find an incident's traffic in other tools.

They hold only addresses and numbers that we spelled ourselves, never a name from the traffic. They go by host, port
and time, so they may also take in other traffic between the same hosts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from netsentinel.flows.records import PROTOCOL_NAMES, SLICE
from netsentinel.incidents.incident import Incident
from netsentinel.support.times import SECOND, moment


class Scope(NamedTuple):
    parties: list[list[str]]  # a host of each is at one end or the other, since tools differ on who began a flow
    proto: str | None
    port: int | None
    since: int  # epoch seconds
    until: int


def pivots(incident: Incident) -> dict[str, str]:
    """By tool."""
    first = incident.samples[0]
    scope = Scope(
        parties=[*_party(incident, "src", incident.sources), *_party(incident, "dst", incident.targets)],
        proto=None if incident.port is None else PROTOCOL_NAMES[first.proto],
        port=incident.port,
        since=min(incident.start, *(sample.ts for sample in incident.samples)) // SECOND,
        until=(incident.end + SLICE) // SECOND + 1,  # for late answers
    )
    return {"Wireshark": _wireshark(scope), "Zeek": _zeek(scope), "Splunk": _splunk(scope), "Elastic": _elastic(scope)}


def _party(incident: Incident, end: str, count: int) -> Iterable[list[str]]:
    """The hosts at one end, if they are all known."""
    flows = *incident.samples, *(incident.picture.links if incident.picture else ())
    if len(hosts := {getattr(flow, end) for flow in flows} - {None}) == count:
        yield sorted(hosts)


def _wireshark(scope: Scope) -> str:
    tests = []
    for hosts in scope.parties:
        test = " || ".join(f"{'ipv6' if ':' in host else 'ip'}.addr == {host}" for host in hosts)
        tests.append(f"({test})" if hosts[1:] else test)
    if scope.proto:
        tests.append(f"{scope.proto}.port == {scope.port}")
    return " && ".join([*tests, f"frame.time_epoch >= {scope.since}", f"frame.time_epoch < {scope.until}"])


def _zeek(scope: Scope) -> str:
    """conn.log, dns.log, http.log and most others begin with the same six columns."""
    tests = [*_either_end(scope, "||", ('$3 == "{}"', '$5 == "{}"'), ("$4 == {}", "$6 == {}")), f"$1 >= {scope.since}"]
    return f"awk -F'\\t' '{' && '.join(tests)} && $1 < {scope.until}' conn.log"


def _splunk(scope: Scope) -> str:
    """In the fields of its Common Information Model."""
    tests = _either_end(scope, "OR", ('src_ip="{}"', 'dest_ip="{}"'), ("src_port={}", "dest_port={}"))
    return " ".join([*tests, f"earliest={scope.since}", f"latest={scope.until}"])


def _elastic(scope: Scope) -> str:
    """KQL, in the fields of its Common Schema."""
    hosts, ports = ('source.ip: "{}"', 'destination.ip: "{}"'), ("source.port: {}", "destination.port: {}")
    tests = _either_end(scope, "or", hosts, ports)
    since, until = (f"{moment(time * SECOND):%Y-%m-%dT%H:%M:%SZ}" for time in (scope.since, scope.until))
    return " and ".join([*tests, f'@timestamp >= "{since}"', f'@timestamp < "{until}"'])


def _either_end(scope: Scope, either: str, host_tests: Iterable[str], port_tests: Iterable[str]) -> list[str]:
    groups = [[test.format(host) for host in hosts for test in host_tests] for hosts in scope.parties]
    if scope.proto:
        groups.append([test.format(scope.port) for test in port_tests])
    return ["(" + f" {either} ".join(group) + ")" for group in groups]
