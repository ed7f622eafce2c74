"""`netsentinel incidents`."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from netsentinel.cli.common import failing_plainly, importing, state_option, working
from netsentinel.support.words import counted

if TYPE_CHECKING:
    from netsentinel.store import Query, Store

View: TypeAlias = tuple[Any, Iterable[str]]  # for --json, and for people
MAX_LISTED, MAX_QUESTIONS = 50, 5
TRUST_KEY = """
say          its share of the panel's score, which labels move
fires        how often, of the flows that the panel looked at
with others  how well its firing correlates with the other members', from -1 to 1
with labels  the share of the panel's labels that it got right"""


@click.command()
@click.argument("id", required=False)
@state_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--level", type=click.Choice(["alert", "lead"], False), help="List only alerts, or only leads.")
@click.option("--behaviour", metavar="NAME", help="List only this behaviour.")
@click.option("--sensor", metavar="NAME", help="List only what this sensor saw.")
@click.option("--host", metavar="HOST", help="List only those with this address or name.")
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 10**9), help="List this many: by default 50, or all as JSON."
)
@click.option("--teach", is_flag=True, help="Show the few whose labels would teach the most.")
@click.option("--labels", is_flag=True, help="Show the labels, with the incidents that they hide.")
@click.option("--trust", is_flag=True, help="Show how far each detector is trusted now.")
def incidents(
    id: str | None, state: Path, as_json: bool, limit: int | None, teach: bool, labels: bool, trust: bool, **only: Any
) -> None:
    """List the stored incidents, or explain one.

    The first few characters of an ID will do.
    """
    if sum([id is not None, teach, labels, trust, any(only.values())]) > 1:
        raise click.UsageError("give only one of ID, --teach, --labels, --trust and the options that narrow the list")
    with importing():
        from netsentinel.store import Query, Store

    with failing_plainly(), Store(state) as store:
        if id is not None:
            data, lines = _one(store, id)
        elif teach:
            data, lines = _questions(store, limit or MAX_QUESTIONS)
        elif labels or trust:
            data, lines = _labels(store) if labels else _trust(store)
        else:
            level = only.pop("level")
            query = Query(alert=level and level == "alert", **only)
            if as_json:
                _print_as_json(store, query, limit)
                return
            data, lines = None, _list(store, query, limit or MAX_LISTED)
        click.echo(json.dumps(data, indent=2) if as_json else "\n".join(lines))


def _one(store: "Store", id: str) -> View:
    from netsentinel.outputs import listing, plain

    stored = store.incidents.get(id)
    return plain.incident(stored), listing.in_full(stored)


def _print_as_json(store: "Store", query: "Query", limit: int | None) -> None:
    """One array, a part at a time."""
    from netsentinel.outputs import plain
    from netsentinel.store.ranking import in_pages

    before = "["
    with closing(in_pages(store, query, limit)) as pages:
        for found in pages:
            click.echo(before + json.dumps(list(map(plain.incident, found)), indent=2)[1:-2], nl=False)
            before = ","
    click.echo("[]" if before == "[" else "\n]")


def _list(store: "Store", query: "Query", limit: int) -> Iterator[str]:
    from netsentinel.outputs import listing
    from netsentinel.store.ranking import ranked
    from netsentinel.store.sightings import sensors

    found = ranked(store, query, limit)
    for stored in found:
        yield from (*listing.listed(stored), "")
    count = store.incidents.count
    total = count(query)
    alerts = 0 if query.alert is False else count(query._replace(alert=True))
    tally = f"{counted(alerts, 'alert')} and {counted(total - alerts, 'lead')}"
    yield click.style(tally, bold=True) + f"; these are the worst {len(found):,} (see --limit)" * (total > len(found))
    if hidden := count(query._replace(hidden=True)):
        yield f"Benign labels hide {counted(hidden, 'incident')} (see --labels)"
    if not total:
        asked = {"behaviour": (query.behaviour, store.incidents.behaviours()), "sensor": (query.sensor, sensors(store))}
        for what, (name, known) in asked.items():
            if name and known and name not in known:
                yield f"The stored {what}s are {', '.join(known)}"


def _questions(store: "Store", limit: int) -> View:
    from netsentinel.outputs import listing, plain
    from netsentinel.store.questions import questions

    asked = questions(store, limit)
    lines = [line for question in asked for line in (*listing.listed(*question), "")]
    lines.append("Answer with `netsentinel label`" if asked else "No unlabelled incident is in doubt")
    return [plain.incident(stored) | {"why": reasons} for stored, reasons in asked], lines


def _labels(store: "Store") -> View:
    from netsentinel.outputs import listing, plain

    given = store.labels.given()
    return [plain.label(label) for label in given], listing.labels(given) if given else ["There are no labels"]


def _trust(store: "Store") -> View:
    from netsentinel.outputs import listing, plain

    with working():
        panels = store.panels.trust()
    return plain.trust(panels), [*listing.trust(panels), click.style(TRUST_KEY, dim=True)]
