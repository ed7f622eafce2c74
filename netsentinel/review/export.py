"""The list of incidents as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from netsentinel.outputs import plain
from netsentinel.store import Query, Store, Stored
from netsentinel.store.ranking import in_pages
from netsentinel.support.errors import printable

PLAIN = (
    "id", "level", "behaviour", "attack", "score", "start", "end", "direction", "source", "target", "port", "sources",
    "targets", "flows", "sentence", "query", "sensor",
)  # fmt: skip
FORMULA = ("=", "+", "-", "@")


def export(state: Path, query: Query) -> Iterator[str]:
    """It outlasts its request, so it opens the store for itself."""
    yield _lines([(*PLAIN, "names", "because", "label", "note")])
    with Store(state) as store, closing(in_pages(store, query)) as pages:
        for found in pages:
            yield _lines(map(_row, found))


def _row(stored: Stored) -> list[object]:
    incident, label, values = stored.incident, stored.label, plain.incident(stored)
    given = (label.verdict, label.note) if label else ("", "")
    cells = *(values[name] for name in PLAIN), " ".join(incident.names.values()), incident.because, *given
    return [_as_text(cell) if isinstance(cell, str) else cell for cell in cells]


def _as_text(cell: str) -> str:
    """A spreadsheet runs what looks like a formula. In some languages it also begins a new cell at a semicolon."""
    parts = printable(cell).split(";")
    return ";".join("'" * part.lstrip(' "').startswith(FORMULA) + part for part in parts)


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
