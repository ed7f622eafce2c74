"""The sentence that says who did what to whom."""

from collections.abc import Sequence

from netsentinel.compiled import Array
from netsentinel.flows.community_id import community_ids
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import PROTOCOL_NAMES, TCP, UDP, join_events
from netsentinel.flows.text import hosts_of, uids
from netsentinel.incidents.distinct import DistinctSet, union
from netsentinel.incidents.episode import Episode
from netsentinel.incidents.facts import MAX_SAMPLES
from netsentinel.incidents.incident import Picture, Sample
from netsentinel.incidents.picture import picture
from netsentinel.incidents.wording import many, size
from netsentinel.support.times import SECOND
from netsentinel.support.words import counted, duration, joined

MAX_NAMED = 3  # hosts in a sentence; more are only counted


class Story:
    """An episode, together with the incident's others from the same panel."""

    def __init__(self, main: Episode, episodes: Sequence[Episode]) -> None:
        self._main = main
        told = [each for each in episodes if (each.jury, each.is_backscatter) == (main.jury, main.is_backscatter)]
        self._parts = parts = [each.facts.totals() for each in told]
        self.samples = _samples(main.facts.totals().samples)
        self.start, self.end = min(part.span.start for part in parts), max(part.span.main_end for part in parts)
        self.flows = sum(part.flows for part in parts)
        self.sources = _count([part.sources for part in parts])
        self.targets = _count([part.targets for part in parts])
        self.ports = _count([part.ports for part in parts])
        peaks = [each.peak for each in told[:MAX_SAMPLES]]
        strongest = join_events(peak.event for peak in peaks)["ends"]
        self._sources, self._targets = hosts_of(strongest, "src"), hosts_of(strongest, "dst")
        self.names = {target: peak.name for target, peak in zip(self._targets, peaks, strict=True) if peak.name}

    def sentence(self) -> str:
        first, peak, answered = self.samples[0], self._main.peak, _count([part.answered for part in self._parts])
        return self._main.jury.panel.says.format(
            sources=self._hosts([each.src for each in self.samples] + self._sources, self.sources, "source"),
            targets=self._hosts([each.dst for each in self.samples] + self._targets, self.targets, "host"),
            ports=_service(first) if self.ports == 1 else many(self.ports, "port"),
            flows=counted(self.flows, "flow"),
            packets=counted(sum(part.packets for part in self._parts), "packet"),
            bytes=size(sum(part.bytes for part in self._parts)),
            answered=f"{answered:,}" if answered else "none",
            interval=duration(peak.interval * SECOND),
            age=duration(int(Flows(peak.event)["age"][0]) * SECOND),
        )

    def picture(self) -> Picture:
        traces = [part.trace for part in self._parts]
        return picture(self._main.jury.panel, self._main.facts.totals().trace, traces, self.end)

    def _hosts(self, known: list[str], count: int, noun: str) -> str:
        named = [f"{host} ({self.names[host]})" if host in self.names else host for host in dict.fromkeys(known)]
        if count > MAX_NAMED or count != len(named):
            return many(count, noun)
        return joined(named)


def _count(sets: Sequence[DistinctSet]) -> int:
    return union(sets).count()


def _service(sample: Sample) -> str:
    if sample.proto in (TCP, UDP):
        return f"port {sample.dst_port}/{PROTOCOL_NAMES[sample.proto]}"
    return "ICMP" if sample.proto in PROTOCOL_NAMES else f"IP protocol {sample.proto}"


def _samples(events: Array) -> tuple[Sample, ...]:
    ends = events["ends"]
    columns = (
        events["start"].tolist(),
        [uid.decode() for uid in uids(events)],
        hosts_of(ends, "src"),
        ends["src_port"].tolist(),
        hosts_of(ends, "dst"),
        ends["dst_port"].tolist(),
        ends["proto"].tolist(),
        [row.tobytes().decode() for row in community_ids(events)],
    )
    return tuple(Sample(*row) for row in zip(*columns, strict=True))
