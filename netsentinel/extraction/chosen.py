"""The flows that an incident's selectors take in, and which packets are theirs."""

from collections.abc import Iterable
from ipaddress import ip_network

import numpy as np
import polars as pl

from netsentinel.compiled import Array
from netsentinel.context.stage import Context
from netsentinel.flows.fields import flow_keys
from netsentinel.flows.source import Batch
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.membership import Membership
from netsentinel.support.times import SECOND

DISORDER = SECOND  # a capture's timestamps are not quite in order
COLUMNS = dict.fromkeys(("flow", "key", "start", "end"), pl.Int64) | {"chosen": pl.Boolean}


class Chosen:
    """A flow is taken whole if any of its events is."""

    def __init__(self, incident: Incident, batches: Iterable[Batch]) -> None:
        flows = (
            pl.concat([pl.DataFrame(schema=COLUMNS), *_candidates(incident, batches)])
            .group_by("flow")
            .agg(pl.first("key", "start"), pl.max("end", "chosen"))
            .filter("chosen")
            .sort("key", "end")
        )
        self._keys, places = np.unique(flows["key"].to_numpy(), return_inverse=True)
        self._starts = flows["start"].to_numpy()
        self._ends = places + 1j * (flows["end"].to_numpy() + DISORDER)  # complex numbers sort by both parts

    def __len__(self) -> int:
        return len(self._starts)

    def hold(self, keys: Array, times: Array, early: Array) -> Array:
        """Whether each packet is in one of the flows. It may come `early` by so much."""
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        held = self._keys[places] == keys
        places, times = places[held], times[held]
        flows = np.searchsorted(self._ends, places + 1j * times).clip(max=len(self) - 1)
        within = (self._starts[flows] - DISORDER - early[held] <= times) & (times <= self._ends[flows].imag)
        held[held] = within & (self._ends[flows].real == places)
        return held


def _candidates(incident: Incident, batches: Iterable[Batch]) -> Iterable[pl.DataFrame]:
    """The events that the selectors take in, and any that may be a later part of one of their flows."""
    context, membership = Context([ip_network(each) for each in incident.home]), Membership([incident])
    first, last = min(each.start for each in incident.selectors), max(each.end for each in incident.selectors)
    for batch in batches:
        flows = context.observe(batch.events, batch.names)
        flows = flows.where((flows["ts"] >= first) & (flows["start"] <= last))
        if len(flows):
            chosen = membership.ids(flows).is_not_null().to_numpy()
            kept = chosen | ~flows["opens"]
            events = flows.where(kept).events
            ends = events["ts"] + events["span"]
            columns = events["flow"], flow_keys(events["ends"]), events["start"], ends, chosen[kept]
            yield pl.DataFrame(list(map(np.ascontiguousarray, columns)), COLUMNS, orient="col")
