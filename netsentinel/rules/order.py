"""The order in which panels sit: each after those that it yields to."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from netsentinel.rules.model import Behaviour
from netsentinel.support.errors import NetSentinelError


class Seat(NamedTuple):
    panel: str
    behaviour: Behaviour
    superiors: frozenset[str]


def seating(behaviours: Sequence[Behaviour]) -> list[Seat]:
    """`yields_to` names panels or whole behaviours, and a last resort yields to every other."""
    named = {panel: {panel} for each in behaviours for panel in each.panels}
    named |= {each.behaviour: set(each.panels) for each in behaviours}
    ordinary = {panel for each in behaviours if not each.last_resort for panel in each.panels}
    seats = {}
    for each in behaviours:
        for name, panel in each.panels.items():
            superiors = {superior for given in panel.yields_to for superior in named.get(given, ())}
            seats[name] = Seat(name, each, frozenset(ordinary if each.last_resort else superiors - {name}))
    try:
        order = TopologicalSorter({name: sorted(seat.superiors) for name, seat in seats.items()}).static_order()
        return [seats[name] for name in order]
    except CycleError as error:
        raise NetSentinelError(f"panels yield to one another in a circle: {', '.join(error.args[1])}") from None
