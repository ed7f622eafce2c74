"""The allowlist's index, beside trying every entry on every event."""

import random
from collections import Counter
from ipaddress import ip_address

import pytest
from frames import request, segment
from logbook import Reading
from traffic import exchange, pcap

from netsentinel.flows.fields import Flows
from netsentinel.flows.text import addresses
from netsentinel.names.stage import Names
from netsentinel.rules.allowlist import ANY, Allowlist, Entry

IPV4_NETWORKS = ["10.0.0.0/8", "10.0.0.0/30", "10.0.0.1", "10.0.0.2", "10.0.1.1", "0.0.0.0/0"]
NETWORKS = [*IPV4_NETWORKS, "fd00::/126", "ff00::/8", "::/0"]
CHOICES = {
    "src": NETWORKS,
    "dst": NETWORKS,
    "port": [80, 81, "79-80", "82+", 8443],
    "domain": ["test", "a.test", "b.a.test", "b-a.test", "ba.test", "b.test"],
    "behaviour": ["beacon", "flood"],
}


def fits(entry, src, dst, port, name, time):
    def inside(host, networks):
        return not networks or any(ip_address(host) in network for network in networks)

    named = not entry.domain or any(f".{name}".endswith(f".{domain}") for domain in entry.domain)
    ported = not entry.port or any(low <= port <= high for low, high in entry.port)
    return inside(src, entry.src) and inside(dst, entry.dst) and ported and named and time < entry.expiry


def any_entry(draw):
    fields = draw.sample(list(CHOICES), draw.randint(1, 3))
    given = {field: draw.sample(CHOICES[field], draw.randint(1, 2)) for field in fields}
    return Entry.model_validate(given | {"reason": draw.choice("xyz"), "until": draw.choice([None, "2023-11-14"])})


@pytest.mark.parametrize("seed", range(30))
def test_the_index_finds_what_trying_every_entry_does(lab, seed):
    draw, packets = random.Random(seed), []
    for n in range(40):
        prefix = draw.choice(["10.0.0.", "10.0.1.", "11.0.0.", "fd00::"])
        ends = {end: f"{prefix}{draw.randrange(6)}" for end in ("client", "server")}
        packets += exchange(">S <RA", 200 * n, port=draw.randrange(79, 84), **ends)
        name = draw.choice(["c.", ""]) + draw.choice(CHOICES["domain"])
        packets.append((200 * n, segment(request(name.encode()), client=f"10.0.0.{n}")))
    lab.input.write_bytes(pcap(packets))
    read, names = Reading(lab.input), Names()
    names.observe(read.names, flows := Flows(read.events))
    assert flows["name"].any()
    ends = (addresses(read.events["ends"], end).astype(str) for end in ("src", "dst"))
    events = list(zip(*ends, flows["dst_port"].tolist(), map(names.text, flows["name"]), flows["ts"], strict=True))
    entries = [any_entry(draw) for _ in range(draw.randint(1, 8))]
    fitting = [(entry, row) for entry in entries for row, event in enumerate(events) if fits(entry, *event)]

    covered = (allowlist := Allowlist(entries, names)).covered(flows)
    for behaviour in ("beacon", "flood", "upload"):
        expected = {row for entry, row in fitting if behaviour in (entry.behaviour or [behaviour])}
        assert covered.get(behaviour, covered[ANY]).tolist() == sorted(expected)
    counted = {(entry.reason, row) for entry, row in fitting if flows["opens"][row]}
    assert allowlist.hidden == Counter(reason for reason, _ in counted)
