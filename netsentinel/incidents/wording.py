"""Numbers, times and votes in plain words."""

from netsentinel.consensus.panel import TAIL_LIMITS
from netsentinel.flows.records import DAY, HOUR, MINUTE, SECOND
from netsentinel.incidents.incident import Vote
from netsentinel.rules.model import Rule

NOUNS = {
    "src": "sources", "dst": "hosts", "dst_net": "networks", "proto": "protocols", "src_port": "source ports",
    "dst_port": "ports", "flows": "flows", "packets": "packets", "bytes": "bytes",
}  # fmt: skip


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(time: int) -> str:
    """In the largest unit that fits it twice or exactly."""
    for unit, name in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min")):
        if time >= 2 * unit or time == unit:
            return f"{round(time / unit):,} {name}"
    return f"{round(time / SECOND)} s" if time >= SECOND else "under 1 s"


def rule_vote(name: str, rule: Rule, value: float) -> Vote | None:
    """None if the rule did not fire."""
    reached = [limit for limit in rule.at_least if value >= limit * (1 - 1e-7)]  # values are single precision
    if not reached:
        return None
    limit, noun, window = reached[-1], NOUNS[rule.of], duration(rule.over)
    if rule.share:
        text = f"{int(100 * value + 1e-4)}% of {noun} {name} in {window} (limit {limit:.0%})"
    else:
        text = f"{value:,.0f} {'distinct ' * bool(rule.distinct)}{noun} in {window} (limit {limit:,.0f})"
    return Vote(name, value, limit, rule.over, text)


def learned_vote(name: str, tail: float) -> Vote | None:
    reached = [limit for limit in TAIL_LIMITS if tail <= limit * (1 + 1e-7)]
    if not reached:
        return None
    text = f"{name} top {max(100 * tail, 0.01):.2g}% (limit {100 * reached[-1]:g}%)"
    return Vote(name, tail, reached[-1], None, text)
