"""Which hosts are at home: those that the settings name, else those that Zeek calls local, else a guess.

The guess is the private ranges, and any public subnet that deals with many parts of the Internet. An outside
subnet is seen only with the few networks behind the tap.
"""

from collections.abc import Sequence
from ipaddress import ip_network

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.context.acquaintance import Acquaintance
from netsentinel.flows.fields import Flows, is_ipv4
from netsentinel.flows.networks import Network, Networks
from netsentinel.flows.records import Locality
from netsentinel.flows.text import addresses
from netsentinel.support.addresses import ON_THE_LINK, PRIVATE

MANY_BLOCKS = 10  # few sites have more than a handful of /16s, or of IPv6 /32s
MAX_LISTED = 8


class Home:
    KEPT = ("_subnets", "_met_strangers")

    def __init__(self, networks: Sequence[Network]) -> None:
        self.given = networks
        self._networks = Networks([*(networks or map(ip_network, PRIVATE)), *map(ip_network, ON_THE_LINK)])
        self._subnets, self._met_strangers = Acquaintance(), False
        self._flagged = self._guessed = False
        self._shown: set[str] = set()

    def observe(self, flows: Flows) -> None:
        src, dst = self._networks.contain(flows, "src"), self._networks.contain(flows, "dst")
        if not self.given:
            flags = flows["locality"]
            flagged = flags > Locality.KNOWN  # where Zeek calls neither host local, it was never told its networks
            self._flagged |= bool(flagged.any())
            self._guessed |= not flagged.all()
            self._add_shown(flows, src, dst, flagged)
            src = np.where(flagged, flags & Locality.SRC.value != 0, src)
            dst = np.where(flagged, flags & Locality.DST.value != 0, dst)
        flows.rewrite("locality", src * np.uint8(Locality.SRC) | dst * np.uint8(Locality.DST) | Locality.KNOWN.value)

    def describe(self) -> str:
        if self.given:
            return f"{', '.join(map(str, self.given))}, from the settings"
        shown = ", ".join(sorted(self._shown)[:MAX_LISTED]) + " and more" * (len(self._shown) > MAX_LISTED)
        guess = "the private ranges" + f", and from the traffic {shown}" * bool(shown)
        if not self._flagged:
            return guess
        return "Zeek's local flags" + f"; where they say nothing, {guess}" * self._guessed

    def _add_shown(self, flows: Flows, src: Array, dst: Array, flagged: Array) -> None:
        """Mark in `src` and `dst` the public hosts that the traffic shows to be at home."""
        strangers = ~(src | dst | flagged)
        begun = np.logical_or.accumulate(strangers) | self._met_strangers
        rows, ends = np.nonzero(np.stack([~src, ~dst], axis=1) & (begun & ~flagged)[:, None])
        if not len(rows):
            return
        self._met_strangers = True
        subnets = np.where(ends, flows["dst_net"][rows], flows["src_net"][rows])
        others = np.where(ends, _block(flows, "src")[rows], _block(flows, "dst")[rows])
        shown = self._subnets.meet(subnets, flows["clock"][rows], others, strangers[rows])[1] >= MANY_BLOCKS
        for number, (end, at_home) in enumerate((("src", src), ("dst", dst))):
            own = rows[shown & (ends == number)]
            at_home[own] = True
            self._list(flows, end, own[np.unique(flows[f"{end}_net"][own], return_index=True)[1]])

    def _list(self, flows: Flows, end: str, rows: Array) -> None:
        if len(self._shown) <= MAX_LISTED:
            for address in addresses(flows.events["ends"][rows], end).astype(str):
                self._shown.add(str(ip_network((address, 64 if ":" in address else 24), strict=False)))


def _block(flows: Flows, end: str) -> Array:
    return hash_rows(np.where(is_ipv4(flows, end), flows[f"{end}_lo"] >> 16, flows[f"{end}_hi"] >> 32))
