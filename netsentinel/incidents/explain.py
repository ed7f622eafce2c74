"""Writing up the episodes of one attack as an incident."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.conditions import EVERY_FLOW, Condition, Filter
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import SLICE, TCP, UDP, Direction
from netsentinel.flows.text import hosts_of, uids
from netsentinel.incidents.distinct import EXACT, union
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.facts import proves_source
from netsentinel.incidents.follower import SMALLEST_CROWD
from netsentinel.incidents.incident import Also, Incident, Selector, Vote
from netsentinel.incidents.story import Story
from netsentinel.incidents.wording import learned_vote, rule_vote
from netsentinel.scoring.labels import Finding

REPLIES = Filter(when=(Condition(outcome=("reply",)),))
MAX_PARTIES = 32
PROVEN_SHARE = 0.8
OTHER_END = {"src": "dst", "dst": "src"}


def explain(episodes: Sequence[Episode], sensor: str, home: tuple[str, ...]) -> Incident:
    episodes = sorted(episodes, key=lambda episode: (episode.position, episode.jury.name))
    ranked = sorted(_without_yielded(episodes), key=_fitness_to_name, reverse=True)
    best, story = ranked[0], Story(ranked[0], episodes)
    others: dict[str, Episode] = {}
    for episode in ranked:
        if episode.alert and not episode.is_backscatter and episode.jury.behaviour is not best.jury.behaviour:
            others.setdefault(episode.jury.behaviour.behaviour, episode)
    also = {name: Story(episode, episodes) for name, episode in others.items()}
    first = story.samples[0]
    return Incident(
        id=identify(episodes[0], sensor),
        alert=best.alert,
        behaviour=best.jury.behaviour.behaviour,
        sentence=story.sentence(),
        score=max(episode.score for episode in episodes if episode.alert == best.alert),
        start=story.start,
        end=story.end,
        direction=Direction(Flows(best.peak.event)["direction"][0]).name.lower(),
        source=first.src if story.sources == 1 else None,
        target=first.dst if story.targets == 1 else None,
        port=first.dst_port if story.ports == 1 and first.proto in (TCP, UDP) else None,
        sources=story.sources,
        targets=story.targets,
        flows=story.flows,
        votes=_votes(best),
        also=tuple(Also(name, other.start, other.sentence()) for name, other in also.items()),
        names=story.names,
        query=next((episode.peak.query for episode in ranked if episode.peak.query), None),
        samples=story.samples,
        definition=best.jury.behaviour,
        selectors=tuple(selector for episode in episodes for selector in _selectors(episode)),
        findings=tuple(_finding(episode, sensor) for episode in episodes),
        parties=tuple(
            f"{each.jury.name} {each.party} {each.host} {sensor}".rstrip()
            for each in ranked[:MAX_PARTIES]
            if each.alert
        ),
        crowd=_crowd(episodes),
        sensor=sensor,
        panel=best.jury.name,
        picture=story.picture(),
        home=home,
        culprits=tuple(dict.fromkeys(filter(None, map(_culprit, ranked[:MAX_PARTIES])))),
    )


def _crowd(episodes: Sequence[Episode]) -> bytes:
    """Its sources and its targets, up to EXACT of each. A lone pair is in its samples."""
    parts = [episode.facts.totals() for episode in episodes]
    sources, targets = union([part.sources for part in parts]), union([part.targets for part in parts])
    hashes = np.concatenate([sources.hashes(), targets.hashes()])
    return hashes.tobytes() if len(hashes) > 2 else b""


def _culprit(episode: Episode) -> str | None:
    """What was flagged and the bulk must both be real, or forged flows mixed with a host's own could frame it."""
    totals, peak = episode.facts.totals(), episode.peak.event
    if episode.alert and episode.party == "src" and proves_source(peak) and totals.proven > PROVEN_SHARE * totals.flows:
        return hosts_of(peak["ends"], "src")[0]
    return None


def _without_yielded(episodes: Sequence[Episode]) -> list[Episode]:
    """A flood's first flows may pass for something else, until there are enough of them."""
    times: dict[tuple[str, bool], tuple[int, int]] = {}
    for alert in (episode for episode in episodes if episode.alert):
        first, last = times.get((alert.jury.name, alert.is_backscatter), (alert.opened, 0))
        times[alert.jury.name, alert.is_backscatter] = first, max(last, alert.last_flagged)

    def yields(episode: Episode) -> bool:
        theirs = filter(None, (times.get((name, episode.is_backscatter)) for name in episode.jury.superiors))
        return any(first - SLICE <= episode.last_flagged and episode.opened <= last + SLICE for first, last in theirs)

    return [episode for episode in episodes if not yields(episode)]


def _fitness_to_name(episode: Episode) -> tuple[float, ...]:
    """The best-supported episode names an incident, with two exceptions.

    The replies that an attack draws are not the attack. And when many sources overwhelm one host, that each of
    them also looks like a scanner is beside the point.
    """
    totals = episode.facts.totals()
    overwhelmed = episode.alert and episode.jury.panel.party == "dst" and totals.sources.count() >= SMALLEST_CROWD
    return episode.alert, not episode.is_backscatter, overwhelmed, episode.peak.support, totals.flows, episode.score


def identify(earliest: Episode, sensor: str) -> str:
    """From the sensor, the subject and the first flow: nothing that a label or a new rule would change."""
    first = earliest.facts.totals().samples[:1]
    named = f"{sensor or 'netsentinel'} {earliest.host} {first['ts'][0]} ".encode() + uids(first)[0]
    return hashlib.sha256(named).hexdigest()[:12]


def _votes(episode: Episode) -> tuple[Vote, ...]:
    rules = episode.jury.panel.rules
    votes = (
        rule_vote(name, rules[name], value) if name in rules else learned_vote(name, value)
        for name, value in episode.peak.values.items()
        if name in episode.jury.members
    )
    return tuple(vote for vote in votes if vote)


def _selectors(episode: Episode) -> Iterator[Selector]:
    panel, span = episode.jury.panel, episode.facts.totals().span
    fields, keys = _subjects(episode)
    flows = panel.whole_attack if fields == panel.subject else (panel.among, panel.flows)
    if episode.party == "remote" and "dst_port" in fields:  # the failed calls between long connections too
        flows = (EVERY_FLOW,)
    yield Selector(flows, fields, keys, span.start, span.main_end)
    if episode.party in OTHER_END:
        yield Selector((REPLIES,), (OTHER_END[episode.party],), _host_key(episode), span.start, span.main_end + SLICE)


def _finding(episode: Episode, sensor: str) -> Finding:
    highest = dict(zip(episode.jury.panel.rules, episode.highest.tolist(), strict=True))
    return Finding(episode.jury.name, *_subjects(episode), episode.peak.values, highest, sensor)


def _subjects(episode: Episode) -> tuple[tuple[str, ...], Array]:
    """Fields and their hashes: the panel's subjects, or if there are too many to list, the party."""
    subjects = episode.facts.totals().subjects.hashes()
    if len(subjects) <= EXACT:
        return episode.jury.panel.subject, subjects
    return (episode.party,), _host_key(episode)


def _host_key(episode: Episode) -> Array:
    """As `Flows.key` gives it for one field."""
    return hash_rows(np.array([episode.host]))
