"""The templates, and the functions that they may call."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from netsentinel.compiled.cache import cache_folder
from netsentinel.flows.records import PROTOCOL_NAMES
from netsentinel.incidents.incident import Vote
from netsentinel.incidents.wording import many, size
from netsentinel.support.errors import printable
from netsentinel.support.words import counted, date_and_time, duration
from netsentinel.views.charts import chart_of
from netsentinel.views.pivots import pivots
from netsentinel.views.ribbons import ribbons_of

STATIC = Path(__file__).with_name("static")
TECHNIQUES = {
    "T1018": "Remote System Discovery", "T1021": "Remote Services", "T1046": "Network Service Discovery",
    "T1048": "Exfiltration Over Alternative Protocol", "T1071": "Application Layer Protocol",
    "T1071.004": "Application Layer Protocol: DNS", "T1110": "Brute Force", "T1498": "Network Denial of Service",
    "T1572": "Protocol Tunneling", "T1595": "Active Scanning",
}  # fmt: skip


def environment(url_for: Callable[..., str] | None = None) -> Environment:
    """With `url_for`, hosts are links and filters have buttons."""
    folder = cache_folder()  # compiling the templates takes longer than filling them in
    made = Environment(
        loader=FileSystemLoader([Path(__file__).with_name("templates"), STATIC]),
        bytecode_cache=FileSystemBytecodeCache(str(folder)) if folder else None,
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {each.__name__: each for each in (counted, many, date_and_time, duration, size, figure, finding)}
    made.globals |= {each.__name__: each for each in (chart_of, ribbons_of, pivots, technique, zip)}
    made.globals |= {"url_for": url_for, "protocols": PROTOCOL_NAMES}
    return made


def _visible(value: Any) -> Any:
    """Escaping stops markup, but not a character that reverses the text after it."""
    return value if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable() else printable(value)


def figure(value: float, form: str = ",") -> str:
    return "\N{EN DASH}" if math.isnan(value) else format(value, form)


def finding(vote: Vote) -> tuple[str, str]:
    """What it found, and its limit if it has one."""
    found, _, limit = vote.text.partition(" (limit ")
    return found.replace(f"{vote.member} top ", "ranked in the top "), limit.removesuffix(")")


def technique(id: str) -> tuple[str, str]:
    """Its name in ATT&CK, if we know that, and the address of its page."""
    section = "tactics" if id.startswith("TA") else "techniques"
    return TECHNIQUES.get(id, ""), f"https://attack.mitre.org/{section}/{id.replace('.', '/')}/"
