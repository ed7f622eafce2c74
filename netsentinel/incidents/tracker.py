"""Joining episodes into incidents: one attack is one incident, whatever it sets off.

An episode names the hosts that it is about, each as an attacker or as a victim. Episodes that are open at the
same time and name the same host in the same role are one incident.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from netsentinel.consensus.scorer import Scored, Scorer
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import DAY
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.explain import explain
from netsentinel.incidents.follower import CROWD_WINDOW, Follower, Turn
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.lookback import Ring

MAX_INCIDENTS = 100_000
Role = tuple[str, int]  # an episode's party, or one of those below; and a host or a subnet
CROWD, MEMBER = "crowd", "member"  # attacks this target
NEIGHBOUR = "dst_net"  # is attacked in this subnet: attacks on neighbours that begin together are one
UNEXPLAINED = "busier"


@dataclass(eq=False)
class Case:
    """An incident that is still going on."""

    episodes: list[Episode]
    roles: set[Role]


class Tracker:
    def __init__(self, scorer: Scorer, sensor: str) -> None:
        self._sensor = sensor
        self._ring = Ring()
        self._followers = [Follower(jury, self._ring, scorer.context.names) for jury in scorer.juries]
        self._cases: dict[Episode, Case] = {}
        self._holders: dict[Role, list[Episode]] = {}
        self._closed: list[Incident] = []
        self._dropped = self._left_out = 0

    def update(self, scored: Scored) -> None:
        self._ring.add(scored.flows)
        turns = [turn for follower in self._followers for turn in follower.follow(scored)]
        for turn in sorted(turns, key=lambda turn: turn.position):
            if turn.opened:
                self._cases[turn.episode] = Case([turn.episode], set())
                self._supersede(turn)
            self._file(turn)
        self._close_quiet_cases(int(scored.flows["clock"][-1]))

    def incidents(self) -> list[Incident]:
        """Those that are over and those that are not, worst first, less each day's weakest leads."""
        going_on = [incident for case in dict.fromkeys(self._cases.values()) for incident in self._write_up(case)]
        leads: Counter[tuple[str, int]] = Counter()
        kept = []
        for incident in sorted(self._closed + going_on, key=lambda incident: incident.rank):
            leads[incident.behaviour, incident.start // DAY] += not incident.alert
            if incident.alert or leads[incident.behaviour, incident.start // DAY] <= incident.definition.leads_a_day:
                kept.append(incident)
        self._left_out = len(self._closed) + len(going_on) - len(kept)
        return kept

    def oddities(self) -> Counter[str]:
        return Counter(
            {
                "suspect events not followed, with too many incidents open": sum(
                    follower.unfollowed for follower in self._followers
                ),
                f"incidents dropped, keeping the worst {MAX_INCIDENTS:,}": self._dropped,
                "weaker leads left out": self._left_out,
            }
        )

    def _file(self, turn: Turn) -> None:
        """Merge into an episode's case those that hold a role which it seeks."""
        episode, clock = turn.episode, int(turn.flows["clock"][-1])
        held, sought = _roles(episode, turn.flows) if turn.opened else (_roles_as_alert(episode, turn.flows),) * 2
        self._cases[episode].roles |= held
        for role in sought:
            for other in self._open_holders(role, clock):
                if role[0] != NEIGHBOUR or episode.opened - other.opened <= CROWD_WINDOW:
                    self._merge(self._cases[episode], self._cases[other])
        for role in held:
            self._holders.setdefault(role, []).append(episode)

    def _supersede(self, turn: Turn) -> None:
        """A host's unexplained burst is no news once a rule explains it."""
        episode = turn.episode
        if episode.party == UNEXPLAINED:
            roles = [(role, episode.host) for role in ("src", "dst", MEMBER)]
            roles.append((NEIGHBOUR, int(turn.flows["dst_net"][-1])))
            episode.superseded = any(self._open_holders(role, episode.opened) for role in roles)
        elif not episode.jury.behaviour.last_resort:
            for end in ("src", "dst", episode.party):
                for other in self._open_holders((UNEXPLAINED, int(turn.flows[end][-1])), episode.opened):
                    other.superseded = True

    def _write_up(self, case: Case) -> list[Incident]:
        return [] if any(each.superseded for each in case.episodes) else [explain(case.episodes, self._sensor)]

    def _open_holders(self, role: Role, clock: int) -> list[Episode]:
        holders = [episode for episode in self._holders.pop(role, []) if episode.is_open(clock)]
        if holders:
            self._holders[role] = holders
        return holders

    def _merge(self, one: Case, other: Case) -> None:
        if one is not other:
            smaller, larger = sorted((one, other), key=lambda case: len(case.episodes))
            larger.episodes += smaller.episodes
            larger.roles |= smaller.roles
            self._cases.update(dict.fromkeys(smaller.episodes, larger))

    def _close_quiet_cases(self, clock: int) -> None:
        for follower in self._followers:
            follower.forget_closed(clock)
        for case in dict.fromkeys(self._cases.values()):
            if not any(episode.is_open(clock) for episode in case.episodes):
                self._closed += self._write_up(case)
                self._forget(case, clock)
        if len(self._closed) > MAX_INCIDENTS:
            self._closed.sort(key=lambda incident: incident.rank)
            self._dropped += len(self._closed) - MAX_INCIDENTS
            del self._closed[MAX_INCIDENTS:]

    def _forget(self, case: Case, clock: int) -> None:
        for episode in case.episodes:
            del self._cases[episode]
        for role in case.roles:
            self._open_holders(role, clock)


def _roles(episode: Episode, opening: Flows) -> tuple[set[Role], set[Role]]:
    """The roles that an episode holds, and those that it seeks in others."""
    panel, own = episode.jury.panel, {(episode.party, episode.host)}
    if episode.party == UNEXPLAINED:
        return own | {(UNEXPLAINED, int(opening["dst_net"][-1]))}, own
    if episode.jury.behaviour.one_incident_per != "attack":
        return own, own
    target = int(opening[panel.target or "dst_net"][-1])
    if episode.party == "src":  # members of a crowd may have episodes of their own: they join it, not one another
        return own | {(MEMBER, target)}, own | {(CROWD, target)}
    if panel.party == "src":
        return own | {(CROWD, target)}, own | {(MEMBER, target)}
    own.add((NEIGHBOUR, int(opening["dst_net"][-1])))
    sources, counts = np.unique(opening["src"], return_counts=True)
    if 2 * counts.max() > len(opening):
        own.add(("src", int(sources[counts.argmax()])))
    if episode.is_backscatter:  # perhaps the answers to its own attack
        own.add(("src", episode.host))
    return own, own


def _roles_as_alert(episode: Episode, event: Flows) -> set[Role]:
    """A bot's controllers are one incident. A host's mere leads are not, or its update checks would bury them."""
    if episode.party != "remote":
        return set()
    return {(episode.jury.name, int(event.key(("src", "dst_port"))[-1]))}
