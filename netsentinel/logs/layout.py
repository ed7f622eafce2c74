"""Finding the columns of a log, as Zeek or Argus writes it or as another program saved it."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from netsentinel.compiled import Array
from netsentinel.logs import argus, zeek

SEPARATORS = "\t,;| "
MAX_COLUMNS = 1000
MAX_HEADER = 65_536
NAME_COLUMNS = ("query", "server_name", "trans_depth")
RENAMED = {"src": "id.orig_h", "src_port": "id.orig_p", "dst": "id.resp_h", "dst_port": "id.resp_p"}

ZEEK_HEADER = re.compile(rb'"?#fields')
PLAIN_HEADER = re.compile(rb'(?i)\b(?:id[._ ]orig[_ ]h|srcaddr)\b(?!"\s*:)')


@dataclass(frozen=True)
class Layout:
    header: str
    separator: str
    names: tuple[str, ...]

    @staticmethod
    @functools.lru_cache(64)
    def of(header: str) -> "Layout":
        line = header[:MAX_HEADER].lower()
        separator = max(SEPARATORS, key=lambda candidate: line.count(candidate) * (1 if candidate == " " else 100))
        cells = line.split(None if separator == " " else separator, MAX_COLUMNS)
        names = [re.sub("^id_", "id.", cell.strip("\"' ").replace(" ", "_")) for cell in cells]
        while names and not names[-1]:
            names.pop()
        if names[:1] == ["#fields"]:
            names = names[1:] if "id.orig_h" in names else [RENAMED.get(name, name) for name in names[1:]]
        return Layout(header, separator, tuple(names))

    @property
    def is_argus(self) -> bool:
        return "srcaddr" in self.names

    @functools.cached_property
    def lacks(self) -> list[str]:
        """The columns that it would need to give flows."""
        return [name for name in (argus.NEEDS if self.is_argus else zeek.CONN_NEEDS) if name not in self.names]

    @property
    def means_flows(self) -> bool:
        return self.is_argus or not {"conn_state", "orig_pkts", "orig_ip_bytes"}.isdisjoint(self.names)

    @property
    def complaint(self) -> str | None:
        if not (self.means_flows and self.lacks):
            return None
        kind, advice = ("an Argus CSV", f"; {argus.ADVICE}") if self.is_argus else ("a Zeek conn log", "")
        return f"not {kind}: its header lacks {', '.join(self.lacks)}{advice}"

    @functools.cached_property
    def is_useful(self) -> bool:
        if self.means_flows:
            return not self.lacks
        return set(zeek.ENDS) <= set(self.names) and not set(NAME_COLUMNS).isdisjoint(self.names)

    @functools.cached_property
    def slots(self) -> dict[str, int]:
        """A number for each column that is read, beginning with the time."""
        wanted = [name for name in (argus.COLUMNS if self.is_argus else zeek.COLUMNS) if name in self.names]
        return {name: slot for slot, name in enumerate(wanted)}

    @functools.cached_property
    def column_slots(self) -> Array:
        slots = np.full(len(self.names), -1)
        slots[[self.names.index(name) for name in self.slots]] = list(self.slots.values())
        return slots

    @functools.cached_property
    def fewest_fields(self) -> int:
        """A torn line may end inside a number, so the field after the last one that we read must be there too."""
        return min(int(np.flatnonzero(self.column_slots >= 0)[-1]) + 2, len(self.names))


def header_in(line: bytes) -> Layout | None:
    """A row may hold a header's words, so a plain header must name both ends of a flow as columns."""
    if not line.startswith(b"{") and (marked := ZEEK_HEADER.match(line) or PLAIN_HEADER.search(line, 0, MAX_HEADER)):
        layout = Layout.of(line[:MAX_HEADER].decode("latin-1"))
        if marked.re is ZEEK_HEADER or {"id.resp_h", "dstaddr"} & set(layout.names):
            return layout
    return None
