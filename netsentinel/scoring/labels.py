"""What a label keeps of the thing labelled, and what that means for the same subject later."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows
from netsentinel.rules.model import Panel
from netsentinel.rules.rule import Rule
from netsentinel.support.times import HOUR

NO_ROWS = np.empty(0, np.int64)
GROWTH = 3  # the same job seldom differs threefold from one day to the next


class Finding(NamedTuple):
    """What one panel saw. Members are named and values are raw, so it outlives a change of rules."""

    panel: str
    fields: tuple[str, ...]
    keys: Array  # the hashes of those fields, for each subject
    values: dict[str, float]  # at the strongest moment: each rule's value, and each learned detector's tail
    highest: dict[str, float]  # each rule's, at any moment
    sensor: str = ""  # the one whose subjects they are

    def without_subjects(self) -> "Finding":
        return self._replace(keys=self.keys[:0])


class Label(NamedTuple):
    about: str  # an incident's id, or a flow's uid
    malicious: bool
    findings: tuple[Finding, ...]
    allow: Mapping[str, Any] | None = None  # an allowlist entry that came with it, as the settings would have it

    def at(self, sensor: str) -> "Label":
        """Sites reuse each other's addresses, so at any sensor but its own only its votes count."""
        findings = tuple(each if each.sensor == sensor else each.without_subjects() for each in self.findings)
        is_own = all(each.sensor == sensor for each in self.findings)
        return self._replace(findings=findings, allow=self.allow if is_own else None)


def _ceiling(name: str, rule: Rule, finding: Finding) -> float:
    """A count over more than an hour grows merely because the same thing goes on."""
    if rule.is_volume and rule.by is None and rule.over <= HOUR:
        return GROWTH * max(finding.highest.get(name, np.inf), rule.limits[0])
    return np.inf


class Precedents:
    """The subjects that have been labelled on one panel. The latest label on a subject stands."""

    def __init__(self, name: str, panel: Panel, labels: Sequence[Label]) -> None:
        cases = [
            (label.malicious, each.without_subjects() if label.allow else each)  # its entry says what to hide
            for label in labels
            for each in label.findings
            if each.panel == name
        ]
        self.findings = [finding for _, finding in cases]
        self.malicious = np.array([malicious for malicious, _ in cases], bool)
        self._ceilings = np.array(
            [_ceiling(member, rule, each) for member, rule in panel.rules.items() for each in self.findings]
        ).reshape(len(panel.rules), len(cases))
        by_fields: dict[tuple[str, ...], dict[int, int]] = {}
        for number, finding in enumerate(self.findings):
            by_fields.setdefault(finding.fields, {}).update(dict.fromkeys(finding.keys.tolist(), number))
        self._tables = {fields: np.array(sorted(keys.items())).T for fields, keys in by_fields.items() if keys}

    def recall(self, flows: Flows, values: Array) -> tuple[Array, Array]:
        """The events that were labelled benign and have not grown markedly, and those labelled malicious."""
        if not self._tables:
            return NO_ROWS, NO_ROWS
        cases = np.full(len(flows), -1)
        for fields, (keys, numbers) in self._tables.items():
            nearest = np.searchsorted(keys, flows.key(fields)).clip(max=len(keys) - 1)
            cases = np.maximum(cases, np.where(keys[nearest] == flows.key(fields), numbers[nearest], -1))
        rows = np.flatnonzero(cases >= 0)
        malicious, grown = self.malicious[cases[rows]], (values[:, rows] > self._ceilings[:, cases[rows]]).any(axis=0)
        return rows[~malicious & ~grown], rows[malicious]
