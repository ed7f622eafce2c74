"""Joining episodes into incidents: one attack is one incident, whatever it sets off."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from netsentinel.compiled.state import revive
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.explain import explain, identify
from netsentinel.incidents.follower import Change, Follower, Turn
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.lookback import Ring
from netsentinel.incidents.quota import LeadQuota
from netsentinel.incidents.ties import (
    ALERTED,
    MEMBER,
    NEIGHBOUR,
    UNEXPLAINED,
    Role,
    are_tied,
    is_echo,
    roles_as_alert,
    roles_at_opening,
)
from netsentinel.scoring.scorer import Scored, Scorer

MAX_INCIDENTS = 100_000
SMALLEST_BURST = 10  # flows; fewer only rank high because of what went on around them


@dataclass(eq=False)
class Case:
    """An incident that is still going on."""

    episodes: list[Episode]
    roles: set[Role]
    urgent: bool = True  # since it was last reported, it has opened, merged or become an alert


class News(NamedTuple):
    incident: Incident
    aliases: frozenset[str]  # other ids that parts of it may have been reported under, before they merged
    over: bool
    stages: tuple[Incident, ...]  # each behaviour in `also`, written up alone


class Tracker:
    def __init__(self, scorer: Scorer, sensor: str) -> None:
        self._sensor, self._home = sensor, tuple(map(str, scorer.context.home.given))
        self._ring = Ring()
        self._followers = [Follower(jury, self._ring, scorer.context.names) for jury in scorer.juries]
        self._cases: dict[Episode, Case] = {}
        self._holders: dict[Role, list[Episode]] = {}
        self._closed: list[News] = []
        self._quota, self._dropped = LeadQuota(), 0

    def update(self, scored: Scored) -> None:
        self._ring.add(scored.flows)
        turns = [turn for follower in self._followers for turn in follower.follow(scored)]
        for turn in sorted(turns, key=lambda turn: turn.position):
            if turn.change is Change.OPENED:
                self._file_opening(turn)
            elif turn.change is Change.ALERTED:
                self._file_alert(turn)
            else:
                self._note_victim(turn)
        self._close_quiet_cases(int(scored.flows["clock"][-1]))

    def incidents(self) -> list[Incident]:
        """Those that are going on, and those that have ended since the last `news`; worst first."""
        self._quota = LeadQuota()
        return [each.incident for each in self._with_closed(self._open_cases())]

    def news(self, *, grown: bool = False) -> list[News]:
        """The incidents that have opened, merged, become alerts or ended since the last call, worst first.

        `grown` adds those that merely have more flows. An unexplained burst waits, in case a rule explains it.
        """
        changed = [
            case
            for case in self._open_cases()
            if case.urgent or (grown and any(episode.changed for episode in case.episodes))
        ]
        news = self._with_closed([case for case in changed if case.episodes[0].party != UNEXPLAINED])
        self._closed = []
        for case in changed:
            case.urgent = all(map(is_echo, case.episodes))  # it is news as soon as it outgrows that
            for episode in case.episodes:
                episode.changed = False
        return news

    def retire(self, ids: set[str]) -> None:
        """End these incidents unreported, so that what their hosts do next is new, and not hidden with them."""
        for case in self._open_cases() if ids else ():
            if any(identify(episode, self._sensor) in ids for episode in case.episodes):
                self._forget(case)
        for follower in self._followers:
            follower.keep_only(self._cases.__contains__)

    def occupy(self) -> None:
        """For a run with no end: take now the memory of the rings, which would otherwise creep up for weeks."""
        self._ring.occupy()
        for follower in self._followers:
            follower.occupy()

    def state(self) -> dict[str, Any]:
        """Without the incidents that have ended: take those first."""
        numbers = {episode: number for number, episode in enumerate(self._cases)}
        return {
            "ring": self._ring,
            "followers": {follower.jury.identity: follower for follower in self._followers},
            "episodes": [(episode.jury.identity, episode) for episode in numbers],
            "cases": [[numbers[episode] for episode in case.episodes] for case in self._open_cases()],
            "holders": [(role, [numbers[each] for each in holders]) for role, holders in self._holders.items()],
        }

    def restore(self, state: dict[str, Any]) -> None:
        followers = {follower.jury.identity: follower for follower in self._followers}
        revive({"ring": self._ring, "followers": followers}, state)
        episodes = {
            number: followers[identity].take_up(saved)
            for number, (identity, saved) in enumerate(state["episodes"])
            if identity in followers
        }
        for numbers in state["cases"]:
            case = Case([episodes[number] for number in numbers if number in episodes], set())
            self._cases.update(dict.fromkeys(case.episodes, case))
        for role, numbers in state["holders"]:
            for episode in filter(None, map(episodes.get, numbers)):
                self._hold(episode, tuple(role))

    def oddities(self) -> Counter[str]:
        return Counter(
            {
                "suspect events not followed, with too many incidents open": sum(
                    follower.unfollowed for follower in self._followers
                ),
                f"incidents dropped, keeping the worst {MAX_INCIDENTS:,}": self._dropped,
                "weaker leads left out": self._quota.refused,
            }
        )

    def _file_opening(self, turn: Turn) -> None:
        """Give an episode a case, and merge into it those that hold a role which it seeks."""
        episode, clock = turn.episode, turn.clock
        self._cases[episode] = Case([episode], set())
        self._supersede(turn)
        held, sought = roles_at_opening(episode, turn.flows)
        holders = ((role, other) for role in sought for other in self._open_holders(role, clock))
        self._join(episode, [other for role, other in holders if are_tied(episode, other, role, clock)], held)
        if episode.party == "dst":
            for source in self._open_holders((ALERTED, episode.host), clock):
                episode.note_known_source(source)

    def _file_alert(self, turn: Turn) -> None:
        """A bot may have thousands of controllers. Those that are open are in one case already, so any one will do."""
        held = roles_as_alert(turn.episode, turn.flows)
        latest = (other for role in held for other in reversed(self._holders.get(role, [])))
        self._join(turn.episode, list(islice((other for other in latest if other.is_open(turn.clock)), 1)), held)

    def _note_victim(self, turn: Turn) -> None:
        """An attack on a host may open before or after the alert on one of its sources."""
        victim = int(turn.flows["dst"][-1])
        self._hold(turn.episode, (ALERTED, victim))
        for attack in self._open_holders(("dst", victim), turn.clock):
            attack.note_known_source(turn.episode)

    def _join(self, episode: Episode, tied: list[Episode], held: set[Role]) -> None:
        for other in tied:
            self._merge(self._cases[episode], self._cases[other])
        for role in held:
            self._hold(episode, role)
        self._cases[episode].urgent = True

    def _hold(self, episode: Episode, role: Role) -> None:
        self._holders.setdefault(role, []).append(episode)
        self._cases[episode].roles.add(role)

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

    def _open_cases(self) -> list[Case]:
        return list(dict.fromkeys(self._cases.values()))

    def _with_closed(self, going_on: list[Case]) -> list[News]:
        every = self._closed + [news for case in going_on for news in self._write_up(case, over=False)]
        return [news for news in sorted(every, key=_rank) if self._quota.admits(news.incident)]

    def _write_up(self, case: Case, over: bool) -> list[News]:
        if any(episode.superseded for episode in case.episodes) or all(map(is_echo, case.episodes)):
            return []
        incident = explain(case.episodes, self._sensor, self._home)
        if case.episodes[0].party == UNEXPLAINED and incident.flows < SMALLEST_BURST:
            return []
        ids = frozenset(identify(episode, self._sensor) for episode in case.episodes if case.episodes[1:])
        parts = (
            [episode for episode in case.episodes if episode.jury.behaviour.behaviour == also.behaviour]
            for also in incident.also
        )
        return [
            News(incident, ids - {incident.id}, over, tuple(explain(part, self._sensor, self._home) for part in parts))
        ]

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
            follower.keep_only(lambda episode: episode.is_open(clock))
        for case in self._open_cases():
            if not any(episode.is_open(clock) for episode in case.episodes):
                self._closed += self._write_up(case, over=True)
                self._forget(case)
        if len(self._closed) > MAX_INCIDENTS:
            self._closed.sort(key=_rank)
            self._dropped += len(self._closed) - MAX_INCIDENTS
            del self._closed[MAX_INCIDENTS:]

    def _forget(self, case: Case) -> None:
        for episode in case.episodes:
            del self._cases[episode]
        for role in case.roles:
            if holders := [episode for episode in self._holders.pop(role, []) if episode in self._cases]:
                self._holders[role] = holders


def _rank(news: News) -> tuple[bool, float, int, str]:
    return news.incident.rank
