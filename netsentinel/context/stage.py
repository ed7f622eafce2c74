"""The context stage: it marks each event with what rules need to know beyond the event itself."""

from collections.abc import Mapping, Sequence

import numpy as np

from netsentinel.compiled import Array
from netsentinel.context.acquaintance import Acquaintance
from netsentinel.context.home import Home
from netsentinel.context.roles import Role, Roles
from netsentinel.context.series import Series
from netsentinel.context.tap import Answers, Exposure
from netsentinel.detectors.activity import Activity
from netsentinel.flows.fields import Flows
from netsentinel.flows.networks import Network
from netsentinel.flows.records import Direction, Outcome, Trait
from netsentinel.names.stage import Names
from netsentinel.support.times import DAY, MINUTE, SECOND
from netsentinel.tallies.history import READY_AFTER

SETTLING = 30 * MINUTE  # what appears this early was probably there before the tap was


class Context:
    KEPT = ("home", "answers", "names", "_activity", "_exposure", "_series", "_remotes", "_began", "watermark")

    def __init__(self, home: Sequence[Network] = (), roles: Mapping[Role, Sequence[Network]] = {}) -> None:
        self.home, self.roles, self.answers = Home(home), Roles(roles), Answers()
        self._activity, self._exposure, self._series = Activity(), Exposure(), Series()
        self._remotes, self.names = Acquaintance(), Names()
        self._began: int | None = None
        self.watermark = 0

    @property
    def watched(self) -> int:
        return self.watermark - (self._began or 0)

    @property
    def evictions(self) -> int:
        return self._series.subjects.evictions + self._remotes.subjects.evictions + self.names.evictions

    def observe(self, events: Array, names: Array) -> Flows:
        flows = self._activity.observe(events)
        self.names.observe(names, flows)
        if not len(flows):
            return flows
        self._began = int(flows["clock"][0]) if self._began is None else self._began
        self.watermark = int(flows["clock"][-1])
        flows.attach(watched=flows["clock"] - self._began)
        self.home.observe(flows)
        self.answers.observe(flows)
        self._mark_traits(flows, self._began)
        self._meet_remotes(flows, self._began)
        self.roles.observe(flows)
        return flows

    def _mark_traits(self, flows: Flows, began: int) -> None:
        calls = flows.choose(flows["opens"] & _went_through(flows))
        traits, intervals, firsts = self._series.follow(calls.flows)
        began_after = calls.spread(((firsts - began) / SECOND).astype(np.float32))
        began_after[flows["watched"] >= READY_AFTER] = np.nan  # from then on its history says more
        flows.attach(interval=calls.spread(intervals), began_after=began_after)
        traits = calls.spread(traits, 0)
        traits |= flows["traits"] | self._exposure.exposed(flows) * np.uint8(Trait.EXPOSED)
        flows.rewrite("traits", traits | (flows["dst_activity"] > flows["src_activity"]) * np.uint8(Trait.BUSIER_DST))

    def _meet_remotes(self, flows: Flows, began: int) -> None:
        """Inbound failures are left out, since anybody can forge them."""
        crossing = flows["direction"] != Direction.INTERNAL
        crossing &= (flows["direction"] != Direction.INBOUND) | _went_through(flows)
        chosen = flows.choose(crossing)
        some = chosen.flows
        firsts, users = self._remotes.meet(some["remote"], some["clock"], some["local"], np.ones(len(some), bool))
        known_for = ((some["clock"] - firsts) / SECOND).astype(np.float32)
        known_for[(firsts - began < SETTLING) & (some["watched"] < DAY + SETTLING)] = np.nan
        flows.attach(known_for=chosen.spread(known_for), users=chosen.spread(users))


def _went_through(flows: Flows) -> Array:
    return (flows["outcome"] == Outcome.COMPLETED) | (flows["outcome"] == Outcome.UNKNOWN)
