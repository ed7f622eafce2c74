"""Incidents, labels and trust as values that any JSON reader takes."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from netsentinel.store import Given, Stored
from netsentinel.support.times import iso

if TYPE_CHECKING:
    from netsentinel.consensus.trust import Trust

AS_THEY_ARE = ("direction", "source", "target", "port", "sources", "targets", "flows", "names", "query")


def incident(stored: Stored) -> dict[str, Any]:
    found = stored.incident
    return {
        "id": found.id,
        "level": "alert" if found.alert else "lead",
        "behaviour": found.behaviour,
        "sensor": found.sensor or None,
        "attack": found.definition.attack,
        "sentence": found.sentence,
        "score": found.score,
        "start": iso(found.start),
        "end": iso(found.end),
        **{name: getattr(found, name) for name in AS_THEY_ARE},
        "votes": [
            {"member": vote.member, "value": _number(vote.value), "limit": vote.limit, "text": vote.text}
            for vote in found.votes
        ],
        "also": [also._asdict() | {"start": iso(also.start)} for also in found.also],
        "resembles": found.definition.resembles,
        "samples": [sample._asdict() | {"ts": iso(sample.ts)} for sample in found.samples],
        "label": stored.label and label(stored.label),
        "hidden": stored.hidden,
    }


def label(given: Given) -> dict[str, Any]:
    time = iso(given.time)
    said = {"about": given.about, "label": given.verdict, "note": given.note, "time": time, "summary": given.summary}
    return said | ({"allow": given.allow} if given.allow else {})


def trust(panels: "Mapping[str, Mapping[str, Trust]]") -> list[dict[str, Any]]:
    return [
        {"panel": panel, "member": member} | {name: _number(figure) for name, figure in each._asdict().items()}
        for panel, members in panels.items()
        for member, each in members.items()
    ]


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None
