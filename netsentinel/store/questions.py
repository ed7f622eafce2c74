"""The few incidents whose labels would teach the most."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from netsentinel.store.incidents import UNLABELLED, Stored
from netsentinel.store.store import Store

NEAR = 0.1  # to the alert level, in score
SPLIT = 0.3  # the smaller side's share of the members that voted
MANY = 3
CONSIDERED = 200  # groups of look-alikes on each panel

# One incident stands for its look-alikes: the one nearest the alert level. With min(), SQLite takes that row's columns.
GROUPS = f"""
SELECT panel, id, gap, ayes, voters, size FROM (
    SELECT *, row_number() OVER (PARTITION BY panel ORDER BY size DESC, gap, id) AS place FROM (
        SELECT panel, id, min(coalesce(abs(score - alert_level), 1)) AS gap, ayes, voters, count(*) AS size
        FROM incidents LEFT JOIN panels ON name = panel WHERE {UNLABELLED} GROUP BY likeness
    )
) WHERE place <= {CONSIDERED}
"""


class Question(NamedTuple):
    stored: Stored
    reasons: tuple[str, ...]


class _Group(NamedTuple):
    panel: str
    id: str
    gap: float
    ayes: int
    voters: int
    size: int

    def merits(self) -> Iterator[tuple[float, str]]:
        """Each is worth up to 1."""
        if self.gap <= NEAR:
            yield 1 - self.gap / (2 * NEAR), f"its score is within {max(self.gap, 0.01):.2f} of the alert level"
        if (minority := min(self.ayes, self.voters - self.ayes) / max(self.voters, 1)) >= SPLIT:
            yield 2 * minority, f"its panel is split, with {self.ayes} of {self.voters} members for it"
        if self.size >= MANY:
            yield min(math.log10(self.size), 1), f"{self.size - 1:,} other unlabelled incidents look like it"


def questions(store: Store, limit: int) -> list[Question]:
    """Best first. Each one taken from a panel halves the worth of that panel's others."""
    with store.database.transaction(write=False):
        groups = (_Group(*row) for row in store.database.run(GROUPS))
        worth = {group: sum(merit for merit, _ in group.merits()) for group in groups}
        taken: Counter[str] = Counter()
        discounted = []
        for group in sorted(filter(worth.get, worth), key=lambda group: (-worth[group], group.id)):
            discounted.append((-worth[group] * 0.5 ** taken[group.panel], group))
            taken[group.panel] += 1
        return [
            Question(store.incidents.get(group.id), tuple(reason for _, reason in group.merits()))
            for _, group in sorted(discounted)[:limit]
        ]
