"""Who talked to whom: sources on the left, targets on the right, and a ribbon for each pair."""

from typing import NamedTuple

from netsentinel.incidents.incident import Incident

THICKEST = 14  # pixels


class Ribbons(NamedTuple):
    sources: list[str | None]  # None stands for the rest
    targets: list[str | None]
    paths: list[tuple[str, float]]  # in a square of 100; and how thick


def ribbons_of(incident: Incident) -> Ribbons | None:
    """None if one host talked to one other, which the sentence has said."""
    links = incident.picture.links if incident.picture else ()
    if len(links) < 2:
        return None
    sources, targets = _ordered([link.src for link in links]), _ordered([link.dst for link in links])
    rows, paths = max(len(sources), len(targets)), []
    for link in links:
        left, right = _height(sources, link.src, rows), _height(targets, link.dst, rows)
        paths.append((f"M0 {left}C50 {left} 50 {right} 100 {right}", round(max(THICKEST * link.share, 1), 1)))
    return Ribbons(sources, targets, paths)


def _ordered(hosts: list[str | None]) -> list[str | None]:
    return sorted(dict.fromkeys(hosts), key=lambda host: host is None)


def _height(hosts: list[str | None], host: str | None, rows: int) -> float:
    """The shorter side is centred."""
    return round(100 * (hosts.index(host) + 0.5 + (rows - len(hosts)) / 2) / rows, 1)
