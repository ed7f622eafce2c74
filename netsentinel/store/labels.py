"""The labels that were given, on incidents and on flows."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from netsentinel.store.codec import decode, encode
from netsentinel.store.database import Database
from netsentinel.support.errors import NetSentinelError

if TYPE_CHECKING:
    from netsentinel.scoring.labels import Label

A_FLOW = "a flow"


class Given(NamedTuple):
    """A label as a person sees it."""

    about: str  # an incident's id, or a flow's uid
    malicious: bool
    note: str
    time: int  # when it was given
    summary: str  # of the thing labelled
    allow: Mapping[str, Any] | None = None  # the allowlist entry that came with it

    @property
    def verdict(self) -> str:
        return "malicious" if self.malicious else "benign"

    @property
    def is_on_flow(self) -> bool:
        return self.summary == A_FLOW


class Labels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def revision(self) -> int:
        """It rises with each label and each undoing, and is cheap to poll."""
        return self._database.counter("labels")

    def given(self) -> list[Given]:
        """Those that stand, oldest first."""
        return self._select("ORDER BY revision")

    def on(self, about: str) -> Given | None:
        return next(iter(self._select("WHERE about = ?", about)), None)

    def lessons(self) -> "list[Label]":
        """The same, as the consensus is taught them."""
        from netsentinel.scoring.labels import Label

        rows = self._database.run("SELECT about, malicious, findings, allow FROM standing ORDER BY revision")
        return [Label(about, bool(malicious), *map(decode, rest)) for about, malicious, *rest in rows]

    def give(self, id: str, malicious: bool, note: str = "", allow: Mapping[str, Any] | None = None) -> None:
        """Label an incident. A benign one is hidden from then on. `allow` is a valid allowlist entry."""
        with self._database.transaction():
            sql = "SELECT account, findings FROM incidents JOIN evidence ON incident = number WHERE id = ?"
            if not (rows := self._database.run(sql, id)):
                raise NetSentinelError(f"there is no incident {id}")
            account, findings = decode(rows[0][0]), rows[0][1]
            self._add(id, malicious, note, f"{account['behaviour']}: {account['sentence']}", findings, encode(allow))

    def give_to_flow(self, label: "Label") -> None:
        with self._database.transaction():
            self._add(label.about, label.malicious, "", A_FLOW, encode(label.findings))

    def undo(self, about: str) -> Given:
        """Take back the latest label on a thing, and return it. If there was one before, that stands again."""
        with self._database.transaction():
            if not (undone := self.on(about)):
                raise NetSentinelError(f"{about} has no label")
            self._remove_latest(about)
            self._database.advance("labels")
            self._hide_if_benign(about)
        return undone

    def _add(self, about: str, malicious: bool, note: str, summary: str, findings: str, allow: str = "null") -> None:
        same = "SELECT note FROM standing WHERE about = ? AND malicious = ? AND findings = ? AND allow = ?"
        if (earlier_note := self._database.value(same, about, malicious, findings, allow)) is not None:
            self._remove_latest(about)  # so that saying it twice does not take two undoings
        note = note.encode(errors="replace").decode() or earlier_note or ""
        row = self._database.advance("labels"), about, malicious, note, time.time_ns() // 1000, summary, findings
        self._database.run("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row, allow)
        self._hide_if_benign(about)

    def _remove_latest(self, about: str) -> None:
        self._database.run("DELETE FROM labels WHERE revision = (SELECT revision FROM standing WHERE about = ?)", about)

    def _hide_if_benign(self, about: str) -> None:
        label = self.on(about)
        self._database.run("UPDATE incidents SET hidden = ? WHERE id = ?", bool(label and not label.malicious), about)

    def _select(self, clause: str, *values: object) -> list[Given]:
        rows = self._database.run(
            f"SELECT about, malicious, note, time, summary, allow FROM standing {clause}", *values
        )
        return [
            Given(about, bool(malicious), note, time, summary, decode(allow))
            for about, malicious, note, time, summary, allow in rows
        ]
