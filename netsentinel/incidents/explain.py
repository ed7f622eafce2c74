"""Writing up the episodes of one attack as an incident."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.community_id import community_ids
from netsentinel.flows.records import PROTOCOL_NAMES, SLICE, TCP, UDP
from netsentinel.flows.text import addresses, uids
from netsentinel.incidents.distinct import EXACT, DistinctSet
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.incident import Incident, Sample, Selector, Vote
from netsentinel.incidents.wording import counted, learned_vote, rule_vote
from netsentinel.rules.conditions import Condition, Filter

REPLIES = Filter(when=(Condition(outcome=("reply",)),))


def explain(episodes: Sequence[Episode], sensor: str) -> Incident:
    episodes = sorted(episodes, key=lambda episode: (episode.position, episode.jury.name))
    # The best-supported episode names the incident, but the replies that an attack draws are not the attack.
    best = max(episodes, key=lambda e: (e.alert, not e.is_backscatter, e.peak.support, e.flows, e.score))
    alike = [
        episode for episode in episodes if episode.jury is best.jury and episode.is_backscatter == best.is_backscatter
    ]
    samples, behaviour = _samples(best.samples), best.jury.behaviour
    sources, targets, ports, answered = (
        _count(getattr(episode, fact) for episode in alike) for fact in ("sources", "targets", "ports", "answered")
    )
    flows, first = sum(episode.flows for episode in alike), samples[0]
    sentence = best.jury.panel.says.format(
        sources=first.src if sources == 1 else _many(sources, "source"),
        targets=first.dst if targets == 1 else _many(targets, "host"),
        ports=_service(first) if ports == 1 else _many(ports, "port"),
        flows=counted(flows, "flow"),
        packets=counted(sum(episode.packets for episode in alike), "packet"),
        answered=f"{answered:,}" if answered else "none",
    )
    peers = [episode for episode in episodes if episode.alert == best.alert or episode in alike]
    others = {e.jury.behaviour.behaviour for e in episodes if e.alert and not e.is_backscatter} - {behaviour.behaviour}
    return Incident(
        id=_identify(episodes[0], sensor),
        alert=best.alert,
        behaviour=behaviour.behaviour,
        sentence=sentence,
        score=max(episode.score for episode in peers),
        start=min(episode.span.start for episode in peers),
        end=max(episode.span.main_end for episode in peers),
        source=first.src if sources == 1 else None,
        target=first.dst if targets == 1 else None,
        port=first.dst_port if ports == 1 and first.proto in (TCP, UDP) else None,
        sources=sources,
        targets=targets,
        flows=flows,
        votes=_votes(best),
        also=tuple(sorted(others)),
        samples=samples,
        definition=behaviour,
        selectors=tuple(selector for episode in episodes for selector in _selectors(episode)),
    )


def _identify(earliest: Episode, sensor: str) -> str:
    """From the sensor, the subject and the first flow: nothing that a label or a new rule would change."""
    first = _samples(earliest.samples[:1])[0]
    return hashlib.sha256(f"{sensor} {getattr(first, earliest.party)} {first.uid} {first.ts}".encode()).hexdigest()[:12]


def _count(sets: Iterable[DistinctSet]) -> int:
    union = DistinctSet()
    for each in sets:
        union.add(each.hashes())
    return union.count()


def _many(count: int, noun: str) -> str:
    return counted(count, noun) if count <= EXACT else "about " + counted(int(float(f"{count:.2g}")), noun)


def _service(sample: Sample) -> str:
    if sample.proto in (TCP, UDP):
        return f"port {sample.dst_port}/{PROTOCOL_NAMES[sample.proto]}"
    return "ICMP" if sample.proto in PROTOCOL_NAMES else f"IP protocol {sample.proto}"


def _votes(episode: Episode) -> tuple[Vote, ...]:
    rules = zip(episode.jury.panel.rules.items(), episode.peak.values.tolist(), strict=True)
    votes = [rule_vote(name, rule, value) for (name, rule), value in rules]
    votes += [learned_vote(name, tail) for name, tail in episode.peak.tails.items()]
    return tuple(vote for vote in votes if vote)


def _samples(events: Array) -> tuple[Sample, ...]:
    ends = events["ends"]
    columns = (
        events["start"].tolist(),
        [uid.decode() for uid in uids(events)],
        addresses(ends, "src").astype(str).tolist(),
        ends["src_port"].tolist(),
        addresses(ends, "dst").astype(str).tolist(),
        ends["dst_port"].tolist(),
        ends["proto"].tolist(),
        [row.tobytes().decode() for row in community_ids(events)],
    )
    return tuple(Sample(*row) for row in zip(*columns, strict=True))


def _selectors(episode: Episode) -> Iterator[Selector]:
    panel, subjects, host = episode.jury.panel, episode.subjects.hashes(), hash_rows(np.array([episode.host]))
    start, end = episode.span.start, episode.span.main_end
    if len(subjects) <= EXACT:
        yield Selector(panel.flows, panel.subject, subjects, start, end)
    else:  # too many to list, so everything of this kind from its party
        yield Selector(panel.flows, (episode.party,), host, start, end)
    yield Selector(REPLIES, ("dst" if episode.party == "src" else "src",), host, start, end + SLICE)
