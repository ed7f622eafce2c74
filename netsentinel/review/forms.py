"""What users type: the filters of the list, and an allowlist entry."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Any

from flask import abort
from pydantic import ValidationError

from netsentinel.incidents.incident import Incident
from netsentinel.rules.allowlist import Entry
from netsentinel.store import Query
from netsentinel.support.times import moment

FILTERS = ("level", "behaviour", "host", "since", "until", "show", "sensor")
LEVELS = {"": None, "alert": True, "lead": False}
HIDDEN = {"": False, "all": None, "benign": True}
LISTS = ("src", "dst", "port", "domain")
MAX_PAGE = 10**9


def filters_in(arguments: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name in FILTERS if (text := arguments.get(name, "").strip())}


def query_of(filters: Mapping[str, str]) -> Query:
    level, show, host = (filters.get(name, "") for name in ("level", "show", "host"))
    if level not in LEVELS or show not in HIDDEN:
        abort(400, "The level is alert or lead, and show is all or benign")
    since, until = (_time(filters[name]) if name in filters else None for name in ("since", "until"))
    behaviour, sensor = filters.get("behaviour"), filters.get("sensor")
    return Query(LEVELS[level], behaviour, _as_stored(host) or None, since, until, HIDDEN[show], sensor)


def page_in(arguments: Mapping[str, str]) -> int:
    text = arguments.get("page", "1")
    if not (text.isascii() and text.isdigit() and len(text) < len(str(MAX_PAGE)) and int(text)):
        abort(400, "A page is a number from 1")
    return int(text)


def _as_stored(host: str) -> str:
    """An IPv6 address has many spellings."""
    try:
        return str(ip_address(host))
    except ValueError:
        return host.removesuffix(".")


def _time(text: str) -> int:
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        abort(400, f"{text} is not a time such as 2026-01-05T09:00")
    return (when.replace(tzinfo=when.tzinfo or UTC) - moment(0)) // timedelta(microseconds=1)


def entry_in(form: Mapping[str, str], incident: Incident, last_resorts: Iterable[str]) -> dict[str, Any]:
    """As the settings would have it. The last resorts are covered too, or they would report what no other now does."""
    entry: dict[str, Any] = {name: form.get(name, "").replace(",", " ").split() for name in LISTS}
    if not (entry["src"] or entry["dst"] or entry["domain"]):
        abort(400, "Give a source, a target or a domain. Without one, the entry would cover the whole network.")
    if form.get("scope") != "all":
        entry["behaviour"] = sorted({incident.behaviour, *(also.behaviour for also in incident.also), *last_resorts})
    entry |= {name: form.get(name, "").strip() for name in ("until", "reason")}
    entry = {name: value for name, value in entry.items() if value}
    try:
        expiry = Entry.model_validate(entry).expiry
    except ValidationError as error:
        first = error.errors()[0]
        abort(400, f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}")
    if expiry <= incident.start:
        abort(400, f"until: the entry would end before this incident, which began on {moment(incident.start):%Y-%m-%d}")
    return entry
