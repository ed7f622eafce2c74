"""Joining episodes into incidents: one attack is one incident, whatever it sets off.

An episode names the hosts that it is about, each as an attacker or as a victim. Episodes that are open at the
same time and name the same host in the same role are one incident.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from netsentinel.consensus.panel import Jury
from netsentinel.consensus.scorer import Scored
from netsentinel.flows.fields import Flows
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.explain import explain
from netsentinel.incidents.follower import Follower
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.lookback import Ring

MAX_INCIDENTS = 100_000
Role = tuple[str, int]  # "src" or "dst", and a host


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
            self._file(episode, self._roles(episode, opening))
        self._close_quiet_cases(int(scored.flows["clock"][-1]))

    def incidents(self) -> list[Incident]:
        """Those that are over and those that are not, worst first."""
        going_on = [explain(case.episodes, self._sensor) for case in dict.fromkeys(self._cases.values())]
        return sorted(self._closed + going_on, key=lambda incident: incident.rank)

    def oddities(self) -> Counter[str]:
        return Counter(
            {
                "incidents split by a full table": sum(follower.parties.evictions for follower in self._followers),
                f"incidents dropped, keeping the worst {MAX_INCIDENTS:,}": self._dropped,
            }
        )

    def _roles(self, episode: Episode, opening: Flows) -> set[Role]:
        roles = {(episode.party, episode.host)}
        if episode.party == "dst":
            sources, counts = np.unique(opening["src"], return_counts=True)
            if 2 * counts.max() > len(opening):
                roles.add(("src", int(sources[counts.argmax()])))
            if episode.is_backscatter:  # perhaps the answers to its own attack
                roles.add(("src", episode.host))
        elif "dst" in episode.jury.panel.subject:
            roles.add(("member", int(opening["dst"][-1])))
        return roles

    def _file(self, episode: Episode, roles: set[Role]) -> None:
        """Open a case for an episode, and merge into it the cases that share a role with it."""
        # The first few of a crowd had episodes of their own. They join the crowd, but not one another.
        wanted = {role for role in roles if role[0] != "member"}
        if episode.party != episode.jury.panel.party:
            wanted.add(("member", episode.host))
        self._cases[episode] = Case([episode], roles)
        for other in self._open_holders(wanted, episode.opened):
            self._merge(self._cases[episode], self._cases[other])
        for role in roles:
            self._holders.setdefault(role, []).append(episode)

    def _open_holders(self, roles: Iterable[Role], clock: int) -> list[Episode]:
        holders = []
        for role in self._holders.keys() & roles:
            self._holders[role] = [episode for episode in self._holders[role] if episode.is_open(clock)]
            holders += self._holders[role]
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
            if not self._open_holders([role], clock):
                self._holders.pop(role, None)
