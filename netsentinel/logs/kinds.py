"""The kinds of row that are read, and how each is told from the others."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.logs import argus, eve, zeek
from netsentinel.logs.fields import Fields

EVE, ARGUS = "Suricata EVE", "Argus CSV"


class Kind(NamedTuple):
    format: str
    read: Callable[[Fields], Iterator[Array]]  # gives ROW or LOGGED_NAME records
    gives_flows: bool = False


EVE_KINDS = {
    "flow": Kind(EVE, eve.flows, gives_flows=True),
    "netflow": Kind(EVE, eve.netflows, gives_flows=True),
    "alert": Kind(EVE, eve.alerts),
    "dns": Kind(EVE, eve.dns),
    "tls": Kind(EVE, eve.tls),
    "http": Kind(EVE, eve.http),
}
# By columns that only they have, since JSON does not say which log it is.
CONN = Kind("Zeek conn log", zeek.connections, gives_flows=True)
OTHER_KINDS = (
    (("conn_state",), CONN),
    (("srcaddr",), Kind(ARGUS, argus.flows, gives_flows=True)),
    (("orig_pkts",), CONN),
    (("query", "id.resp_p"), Kind("Zeek dns log", zeek.dns)),
    (("server_name", "id.resp_p"), Kind("Zeek ssl log", zeek.tls)),
    (("host", "trans_depth"), Kind("Zeek http log", zeek.http)),
)

_JSON_NAMES = dict.fromkeys((*zeek.COLUMNS, "_path", *eve.KEYS))
JSON_SLOTS = {name: slot for slot, name in enumerate(_JSON_NAMES)}
JSON_ALIASES = eve.ALIASES | {name.replace(".", "_"): name for name in zeek.ENDS}


def by_kind(fields: Fields) -> Iterator[tuple[Kind | None, Fields]]:
    """Rows of no use have no kind."""
    left, useless = np.ones(len(fields), bool), np.zeros(len(fields), bool)
    if fields.is_json:
        numbers = {name: number for number, name in enumerate(EVE_KINDS, 1)}
        types = fields.words("event_type", lambda word: numbers.get(word, 0), default=-1)
        for number, kind in enumerate(EVE_KINDS.values(), 1):
            if (chosen := types == number).any():
                yield kind, fields.where(chosen)
        useless = (types == 0) | (fields.words("_path", lambda word: word in zeek.INTERIM_LOGS, default=0) == 1)
        left = (types < 0) & ~useless
    for names, kind in OTHER_KINDS:
        if left.any() and (chosen := np.logical_and.reduce([left, *map(fields.has, names)])).any():
            yield kind, fields.where(chosen)
            left &= ~chosen
    if (useless := useless | left).any():
        yield None, fields.where(useless)
