"""Joining episodes into incidents: one attack is one incident, whatever it sets off.

An episode names the hosts that it is about, each as an attacker or as a victim. Episodes that are open at the
same time and name the same host in the same role are one incident.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from netsentinel.consensus.panel import Jury
from netsentinel.consensus.scorer import Scored
from netsentinel.flows.fields import Flows
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.explain import explain
from netsentinel.incidents.follower import CROWD_WINDOW, Follower
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.lookback import Ring

MAX_INCIDENTS = 100_000
Role = tuple[str, int]  # an episode's party, or one of those below; and a host or a subnet
CROWD, MEMBER = "crowd", "member"  # attacks this target
NEIGHBOUR = "dst_net"  # is attacked in this subnet: attacks on neighbours that begin together are one


@dataclass(eq=False)
class Case:
    """An incident that is still going on."""

    episodes: list[Episode]
    roles: set[Role]


class Tracker:
    def __init__(self, juries: Sequence[Jury], sensor: str) -> None:
        self._sensor = sensor
        self._ring = Ring()
        self._followers = [Follower(jury, self._ring) for jury in juries]
        self._cases: dict[Episode, Case] = {}
        self._holders: dict[Role, list[Episode]] = {}
        self._closed: list[Incident] = []
        self._dropped = 0

    def update(self, scored: Scored) -> None:
        self._ring.add(scored.flows)
        opened = [new for follower in self._followers for new in follower.follow(scored)]
        for episode, opening in sorted(opened, key=lambda new: new[0].position):
            self._file(episode, opening)
        self._close_quiet_cases(int(scored.flows["clock"][-1]))

    def incidents(self) -> list[Incident]:
        """Those that are over and those that are not, worst first."""
        going_on = [explain(case.episodes, self._sensor) for case in dict.fromkeys(self._cases.values())]
        return sorted(self._closed + going_on, key=lambda incident: incident.rank)

    def oddities(self) -> Counter[str]:
        return Counter(
            {
                "suspect events not followed, with too many incidents open": sum(
                    follower.unfollowed for follower in self._followers
                ),
                f"incidents dropped, keeping the worst {MAX_INCIDENTS:,}": self._dropped,
            }
        )

    def _file(self, episode: Episode, opening: Flows) -> None:
        """Open a case for an episode, and merge into it the cases that hold a role which it seeks."""
        held, sought = _roles(episode, opening)
        self._cases[episode] = Case([episode], held)
        for role in sought:
            for other in self._open_holders(role, episode.opened):
                if role[0] != NEIGHBOUR or episode.opened - other.opened <= CROWD_WINDOW:
                    self._merge(self._cases[episode], self._cases[other])
        for role in held:
            self._holders.setdefault(role, []).append(episode)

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
                self._closed.append(explain(case.episodes, self._sensor))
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
