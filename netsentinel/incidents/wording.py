"""Numbers, times and votes in plain words."""

from netsentinel.incidents.distinct import EXACT
from netsentinel.incidents.incident import Vote
from netsentinel.rules.rule import Rule
from netsentinel.scoring.grading import TAIL_LIMITS
from netsentinel.support.times import SECOND
from netsentinel.support.words import counted, duration

NOUNS = {
    "src": "sources", "dst": "hosts", "src_net": "source networks", "dst_net": "networks", "proto": "protocols",
    "src_port": "source ports", "dst_port": "ports", "busier": "hosts", "day": "days", "reply_bytes": "bytes back",
    "payload": "bytes of payload", "data_queries": "queries that look like data",
}  # fmt: skip
TIMES = ("time", "age", "began_after", "known_for")
PHRASES = {
    "count": "{value} {noun} in {window}",
    "distinct": "{value} distinct {noun} in {window}",
    "share": "{value} of {noun} {name} in {window}",
    "entropy": "{value} bits of entropy among {noun} in {window}",
    "spread": "{noun} up to {value} address bits apart in {window}",
    "usual": "{value} times {whose} usual peak of {noun} in {window}",
    "per": "{value} {noun} for each of its {per} in {window}",
    "size": "{value} in {window}",
    "time": "kept up for {value}",
    "age": "open for {value}",
    "began_after": "began {value} into the traffic",
    "known_for": "first seen {value} before",
    "users": "used by {value} of our hosts",
    "nameless": "no name was looked up",
    "suricata": "Suricata alerted on it",
}
OWNERS: dict[object, str] = {(): "the network's", ("src",): "the source's", ("dst",): "the destination's"}


def many(count: int, noun: str) -> str:
    """A count of distinct things, which beyond a point is an estimate."""
    return counted(count, noun) if count <= EXACT else "about " + counted(int(float(f"{count:.2g}")), noun)


def size(count: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if count >= unit:
            return f"{count / unit:,.{int(count < 10 * unit)}f}".removesuffix(".0") + f" {name}"
    return counted(round(count), "byte")


def rule_vote(name: str, rule: Rule, value: float) -> Vote | None:
    """None if the rule did not fire."""
    reached = [limit for limit in rule.limits if rule.sign * (value - limit) >= -1e-7 * limit]  # single precision
    if not reached:
        return None
    blanks = {"value": _quantity(rule, value), "window": duration(rule.over), "name": name, "per": rule.per}
    blanks |= {"noun": NOUNS.get(rule.of, rule.of), "whose": OWNERS.get(rule.by, "its")}
    text = (rule.says or _phrase(rule)).format_map(blanks)
    if not rule.holds and rule.of not in ("nameless", "suricata"):
        text += f" (limit {_quantity(rule, reached[-1])})"
    return Vote(name, value, reached[-1], rule.over or None, text)


def learned_vote(name: str, tail: float) -> Vote | None:
    reached = [limit for limit in TAIL_LIMITS if tail <= limit * (1 + 1e-7)]
    if not reached:
        return None
    text = f"{name} top {max(100 * tail, 0.01):.2g}% (limit {100 * reached[-1]:g}%)"
    return Vote(name, tail, reached[-1], None, text)


def _phrase(rule: Rule) -> str:
    if rule.times_usual or rule.per:
        return PHRASES["per" if rule.per else "usual"]
    return PHRASES["size" if rule.count == "bytes" else rule.of if rule.value or rule.count == "time" else rule.kind]


def _quantity(rule: Rule, value: float) -> str:
    if rule.share:
        return f"{int(100 * value + 1e-4)}%"
    if rule.of in TIMES and not (rule.per or rule.times_usual):
        return duration(round(value) * SECOND)
    if rule.count == "bytes" and rule.is_volume:
        return size(value)
    return f"{value:,.{int(value < 10)}f}".removesuffix(".0")
