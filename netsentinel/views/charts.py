"""The geometry of each picture. Paths lie in a square of 100 with y upward, which the template stretches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.incidents.dots import MAX_DOTS
from netsentinel.incidents.histogram import Histogram, width_for
from netsentinel.incidents.incident import Incident, Picture
from netsentinel.incidents.wording import size
from netsentinel.support.times import MINUTE, SECOND
from netsentinel.views.scales import Scale, clock, lengths_of_time, linear, logarithmic, pace, period

LOPSIDED = 30  # a peak this many times the median would flatten all the rest
MIN_BINS, MAX_BINS, FULL_BIN = 16, 80, 8  # bins with fewer in them make a steady rate look ragged
HEADROOM = 1.05
BAR = 0.8  # of its bin's width


class Mark(NamedTuple):
    style: str  # CSS classes
    path: str
    legend: str = ""


class Chart(NamedTuple):
    title: str
    across: Scale
    up: Scale
    marks: list[Mark]


def traffic(times: Array, step: int, series: Sequence[tuple[str, Array]], noun: str) -> Chart:
    """Bars that are drawn one over another, so the tallest series comes first."""
    tallest = series[0][1]
    across, up = clock(int(times[0]), int(times[-1]) + step), linear(tallest.max())
    if tallest.max() > LOPSIDED * np.median(tallest[tallest > 0] if tallest.any() else tallest):
        up = logarithmic(tallest.max())
    marks = [Mark(f"bars {style}", _bars(across, up, times, step, counts)) for style, counts in series]
    return Chart(_counted_title(noun, step, up), across, up, marks)


def chart_of(incident: Incident) -> Chart | None:
    picture = incident.picture
    if picture is None or not len(picture.times):
        return None
    if picture.kind in ("flows", "packets"):
        return _rate(picture, incident)
    return {"ports": _ports, "hosts": _hosts, "gaps": _gaps, "bytes": _volume}[picture.kind](picture, incident)


def _ports(picture: Picture, incident: Incident) -> Chart:
    ports = picture.values[0]
    lopsided = ports.max() > 2000 and ports.min() < 1024  # the well-known ports must not be squashed
    up = logarithmic(ports.max()) if lopsided else linear(ports.max(), "{:.0f}".format)
    return _probes("Ports over time", picture, incident, up)


def _hosts(picture: Picture, incident: Incident) -> Chart:
    last = len(picture.hosts) - 1
    marked = tuple((place, picture.hosts[place]) for place in sorted({0, last // 2, last}))
    return _probes("Hosts over time", picture, incident, Scale(-0.5, last + 0.5, marked))


def _probes(title: str, picture: Picture, incident: Incident, up: Scale) -> Chart:
    across, (heights, answered) = _around(picture.times), picture.values
    marks = [
        Mark(f"dots {style}", _dots(across, up, picture.times[chosen], heights[chosen]), legend)
        for style, legend, chosen in (("main", "failed", answered == 0), ("other", "answered", answered == 1))
        if chosen.any()
    ]
    if incident.flows > MAX_DOTS:
        title += f", for a sample of its {incident.flows:,} flows"
    return Chart(title, across, up, marks)


def _gaps(picture: Picture, incident: Incident) -> Chart:
    """One night's pause must not flatten the beat, so the longest few gaps sit at the top edge."""
    gaps, across = picture.values[0], _around(picture.times)
    up = lengths_of_time(1.25 * np.quantile(gaps, 0.95))
    marks = [
        _level("usual", up, np.median(gaps), f"median {period(round(np.median(gaps), -3))}"),
        Mark("dots main", _dots(across, up, picture.times, gaps), "call"),
    ]
    title = "Time between calls" + f": the last {len(gaps) + 1} to one service" * (len(gaps) + 1 < incident.flows)
    return Chart(title, across, up, marks)


def _rate(picture: Picture, incident: Incident) -> Chart:
    picture = _coarser(picture, most=int(np.clip(picture.values.sum() / FULL_BIN, MIN_BINS, MAX_BINS)))
    counts, margin = picture.values[0], max(MIN_BINS - len(picture.times), 2 + len(picture.times) // 4) // 2
    across = clock(int(picture.times[0]) - margin * picture.step, int(picture.times[-1]) + (margin + 1) * picture.step)
    seconds = picture.step / SECOND
    limit, usual = (picture.limit or 0) * seconds, (picture.usual or 0) * seconds
    highest = max(counts.max(), limit, usual)
    up = logarithmic(highest) if 1 <= limit < highest / LOPSIDED else linear(HEADROOM * highest)
    marks = [Mark("bars main", _bars(across, up, picture.times, picture.step, counts))]
    if picture.limit:
        marks.append(_level("limit", up, limit, f"limit: {pace(picture.limit)}"))
    if picture.usual is not None:
        host = "the source" if picture.usual_end == "src" else "the target"
        marks.append(_level("usual", up, usual, f"{host} before: {pace(picture.usual)}"))
    return Chart(_counted_title(picture.kind.capitalize(), picture.step, up), across, up, marks)


def _volume(picture: Picture, incident: Incident) -> Chart:
    if incident.end - incident.start > 5 * MINUTE:
        picture = _coarser(picture, finest=MINUTE)  # a log's long flows are known no better
    times = np.append(picture.times, picture.times[-1] + picture.step)
    totals = np.pad(picture.values.cumsum(axis=1), ((0, 0), (1, 0)))
    across, up = clock(int(times[0]), int(times[-1])), linear(totals.max(), lambda count: size(count) if count else "0")
    marks = []
    for style, legend, total in zip(("main", "other"), ("sent", "came back"), totals, strict=True):
        line = "M" + "L".join(_points(across, up, times, total))
        marks += [Mark(f"area {style}", f"{line}V0Z"), Mark(f"line {style}", line, f"{size(total[-1])} {legend}")]
    return Chart("Bytes so far", across, up, marks)


def _counted_title(noun: str, step: int, up: Scale) -> str:
    return f"{noun} in each {period(step)}" + ", on a log scale" * up.logarithmic


def _coarser(picture: Picture, finest: int = 0, most: int = MAX_BINS) -> Picture:
    bins = Histogram(len(picture.values))
    width = width_for(int(picture.times[0]), int(picture.times[-1]), max(picture.step, finest), most)
    bins.add(picture.times, *picture.values, finest=width)
    return picture._replace(times=bins.times, values=bins.sums, step=bins.width)


def _around(times: Array) -> Scale:
    margin = int(times.max() - times.min()) // 40 + 10_000
    return clock(int(times.min()) - margin, int(times.max()) + margin)


def _points(across: Scale, up: Scale, times: Array, values: Array) -> Iterator[str]:
    return map("{:g} {:g}".format, across.place(times).tolist(), up.place(values).tolist())


def _dots(across: Scale, up: Scale, times: Array, values: Array) -> str:
    """A stroke of no length with round caps stays a circle, however the square is stretched."""
    return "".join(f"M{point}h0" for point in _points(across, up, times, values))


def _bars(across: Scale, up: Scale, times: Array, step: int, counts: Array) -> str:
    width = round(100 * BAR * step / (across.high - across.low), 2)
    lefts = times[counts > 0] + step * (1 - BAR) / 2
    return "".join(f"M{point}h{width}V0h-{width}Z" for point in _points(across, up, lefts, counts[counts > 0]))


def _level(style: str, up: Scale, value: float, legend: str) -> Mark:
    return Mark(f"level {style}", f"M0 {up.place(value):g}H100", legend)
