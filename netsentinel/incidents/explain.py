"""Writing up the episodes of one attack as an incident."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.community_id import community_ids
from netsentinel.flows.records import PROTOCOL_NAMES, SLICE, TCP, UDP
from netsentinel.flows.text import addresses, uids
from netsentinel.incidents.distinct import EXACT, DistinctSet
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.follower import CROWD
from netsentinel.incidents.incident import Also, Incident, Sample, Selector, Vote
from netsentinel.incidents.wording import counted, learned_vote, rule_vote
from netsentinel.rules.conditions import Condition, Filter

REPLIES = Filter(when=(Condition(outcome=("reply",)),))
OTHER_END = {"src": "dst", "dst": "src"}


def explain(episodes: Sequence[Episode], sensor: str) -> Incident:
    episodes = sorted(episodes, key=lambda episode: (episode.position, episode.jury.name))
    ranked = sorted(episodes, key=_fitness_to_name, reverse=True)
    best, story = ranked[0], Story(ranked[0], episodes)
    others: dict[str, Episode] = {}
    for episode in ranked:
        if episode.alert and not episode.is_backscatter and episode.jury.behaviour is not best.jury.behaviour:
            others.setdefault(episode.jury.behaviour.behaviour, episode)
    also = {name: Story(episode, episodes) for name, episode in others.items()}
    first = story.samples[0]
    return Incident(
        id=_identify(episodes[0], sensor),
        alert=best.alert,
        behaviour=best.jury.behaviour.behaviour,
        sentence=story.sentence(),
        score=max(episode.score for episode in episodes if episode.alert == best.alert),
        start=story.start,
        end=story.end,
        source=first.src if story.sources == 1 else None,
        target=first.dst if story.targets == 1 else None,
        port=first.dst_port if story.ports == 1 and first.proto in (TCP, UDP) else None,
        sources=story.sources,
        targets=story.targets,
        flows=story.flows,
        votes=_votes(best),
        also=tuple(Also(name, other.start, other.sentence()) for name, other in also.items()),
        samples=story.samples,
        definition=best.jury.behaviour,
        selectors=tuple(selector for episode in episodes for selector in _selectors(episode)),
    )


def _fitness_to_name(episode: Episode) -> tuple[float, ...]:
    """The best-supported episode names an incident, with two exceptions.

    The replies that an attack draws are not the attack. And when many sources overwhelm one host, that each of
    them also looks like a scanner is beside the point.
    """
    totals = episode.facts.totals()
    overwhelmed = episode.alert and episode.jury.panel.party == "dst" and totals.sources.count() >= CROWD
    return episode.alert, not episode.is_backscatter, overwhelmed, episode.peak.support, totals.flows, episode.score


class Story:
    """An episode, together with the incident's others from the same panel."""

    def __init__(self, main: Episode, episodes: Sequence[Episode]) -> None:
        self._says = main.jury.panel.says
        self._parts = parts = [
            each.facts.totals()
            for each in episodes
            if (each.jury, each.is_backscatter) == (main.jury, main.is_backscatter)
        ]
        self.samples = _samples(main.facts.totals().samples)
        self.start, self.end = min(part.span.start for part in parts), max(part.span.main_end for part in parts)
        self.flows = sum(part.flows for part in parts)
        self.sources = _count([part.sources for part in parts])
        self.targets = _count([part.targets for part in parts])
        self.ports = _count([part.ports for part in parts])

    def sentence(self) -> str:
        first, answered = self.samples[0], _count([part.answered for part in self._parts])
        return self._says.format(
            sources=first.src if self.sources == 1 else _many(self.sources, "source"),
            targets=first.dst if self.targets == 1 else _many(self.targets, "host"),
            ports=_service(first) if self.ports == 1 else _many(self.ports, "port"),
            flows=counted(self.flows, "flow"),
            packets=counted(sum(part.packets for part in self._parts), "packet"),
            answered=f"{answered:,}" if answered else "none",
        )


def _identify(earliest: Episode, sensor: str) -> str:
    """From the sensor, the subject and the first flow: nothing that a label or a new rule would change."""
    first = earliest.facts.totals().samples[:1]
    named = f"{sensor} {earliest.host} {first['ts'][0]} ".encode() + uids(first)[0]
    return hashlib.sha256(named).hexdigest()[:12]


def _count(sets: Sequence[DistinctSet]) -> int:
    if len(sets) == 1:
        return sets[0].count()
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
    rules = zip(episode.jury.panel.rules.items(), episode.peak.values, strict=True)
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
    panel, totals, host = episode.jury.panel, episode.facts.totals(), hash_rows(np.array([episode.host]))
    subjects, start, end = totals.subjects.hashes(), totals.span.start, totals.span.main_end
    if len(subjects) <= EXACT:
        yield Selector(panel.whole_attack, panel.subject, subjects, start, end)
    else:  # too many to list, so everything of this kind from its party
        yield Selector(panel.flows, (episode.party,), host, start, end)
    if episode.party in OTHER_END:
        yield Selector(REPLIES, (OTHER_END[episode.party],), host, start, end + SLICE)
