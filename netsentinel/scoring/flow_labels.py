"""Finding labelled flows in the traffic, and what the panels made of them."""

from collections.abc import Mapping

import numpy as np

from netsentinel.flows.records import MAX_UID
from netsentinel.flows.text import uids
from netsentinel.scoring.labels import Finding, Label
from netsentinel.scoring.panel import Jury
from netsentinel.scoring.scorer import Scored


class FlowLabels:
    """A label keeps the flow's highest-scoring moment, on the panel that gave it."""

    def __init__(self, malicious_by_uid: Mapping[str, bool], juries: list[Jury], sensor: str) -> None:
        self._wanted, self._juries, self._sensor = malicious_by_uid, juries, sensor
        self._uids = np.array([uid.encode() for uid in malicious_by_uid], f"S{MAX_UID + 1}")
        self._best: dict[str, tuple[float, Finding]] = {}
        self._seen: set[str] = set()

    def look(self, scored: Scored) -> None:
        every_uid = uids(scored.flows.events)
        wanted = np.isin(every_uid, self._uids)
        self._seen.update(uid.decode() for uid in every_uid[wanted])
        for jury in self._juries if wanted.any() else ():
            if verdict := scored.verdicts.get(jury.name):
                for index in np.flatnonzero(wanted[verdict.rows]).tolist():
                    row, score = verdict.rows[index], verdict.scores[index]
                    uid, subject, values = every_uid[row].decode(), jury.panel.subject, scored.values(jury, index)
                    if uid not in self._best or score > self._best[uid][0]:
                        keys = scored.flows.key(subject)[[row]]
                        self._best[uid] = score, Finding(jury.name, subject, keys, values, values, self._sensor)

    def found(self) -> list[Label]:
        return [
            Label(uid, malicious, self._best[uid][1:] if uid in self._best else ())
            for uid, malicious in self._wanted.items()
            if uid in self._seen
        ]
