"""What ties episodes into one incident.

An episode names the hosts that it is about, each in a role such as attacker or victim. Episodes that are open at
the same time, and of which one seeks a role that the other holds, are one incident.
"""

import numpy as np

from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import Outcome
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.follower import CROWD_WINDOW

Role = tuple[str, int]  # an episode's party, or one of those below; and a host or a subnet
CROWD, MEMBER = "crowd", "member"  # attacks this target
NEIGHBOUR = "dst_net"  # is attacked in this subnet: attacks on neighbours that begin together are one
UNEXPLAINED = "busier"
ALERTED = "alerted"  # has an alert for attacking this target; it ties nothing
ECHO_SHARE = 2 / 3


def roles_at_opening(episode: Episode, opening: Flows) -> tuple[set[Role], set[Role]]:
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


def roles_as_alert(episode: Episode, event: Flows) -> set[Role]:
    """One role at most. A bot's controllers are one incident.

    A host's mere leads are not, or its update checks would bury them.
    """
    if episode.party != "remote":
        return set()
    # Those that answer must be neighbours, or a label on a harmless agent would hide the controller beside it.
    dead = event["outcome"][-1] in (Outcome.UNANSWERED, Outcome.REFUSED)
    return {(episode.jury.name, int(event.key(("src",) if dead else ("src", "dst_net", "dst_port"))[-1]))}


def are_tied(episode: Episode, other: Episode, role: Role, clock: int) -> bool:
    """Whether an episode joins another that holds a role which it seeks."""
    if role[0] == NEIGHBOUR:
        return episode.opened - other.opened <= CROWD_WINDOW
    same_kind = episode.jury.behaviour.category == other.jury.behaviour.category
    return role[0] not in ("src", "dst") or same_kind or other.was_active(clock)


def is_echo(episode: Episode) -> bool:
    """The first probes of several scanners, from before each had its own alert, add up to a distributed scan."""
    if not episode.known_sources:
        return False
    ends = episode.facts.totals().trace.dots["ends"]
    return bool(np.isin(hash_rows(ends["src_hi"], ends["src_lo"]), episode.known_sources).mean() > ECHO_SHARE)
