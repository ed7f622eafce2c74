"""The pages. None of them changes anything."""

import shlex
from typing import Any

import numpy as np
from flask import Blueprint, Response, request
from werkzeug.exceptions import HTTPException

from netsentinel.incidents.histogram import width_for
from netsentinel.review.context import render, store, stored
from netsentinel.review.export import export
from netsentinel.review.forms import filters_in, page_in, query_of
from netsentinel.review.moved import moved_by
from netsentinel.store import Query, Stored
from netsentinel.store.browsing import Tally, beginnings, tally
from netsentinel.store.questions import questions
from netsentinel.store.ranking import ranked, standing
from netsentinel.store.sightings import of_subject, sensors, widely_seen
from netsentinel.support.errors import NetSentinelError
from netsentinel.views.charts import Chart, traffic

PAGE, QUESTIONS, SIGHTINGS = 50, 6, 5

pages = Blueprint("pages", __name__)


@pages.get("/")
def incidents() -> str:
    return _list(filters_in(request.args))


@pages.get("/host")
def host() -> str:
    return _list({"show": "all"} | filters_in(request.args))


@pages.get("/incidents.csv")
def table() -> Response:
    lines = export(store().folder, query_of(filters_in(request.args)))
    return Response(lines, mimetype="text/csv", headers={"Content-Disposition": "attachment; filename=incidents.csv"})


@pages.get("/incidents/<id>")
def incident(id: str) -> str:
    """Its neighbours are those in the list that led here."""
    found, filters = stored(id), filters_in(request.args)
    _, before, after = standing(store(), query_of(filters), found)
    return _page("one.html", filters=filters, before=before, after=after, **_in_full(found))


@pages.get("/queue")
def queue() -> str:
    asked = questions(store(), QUESTIONS)
    return _page("queue.html", asked=asked, **(_in_full(stored(asked[0].stored.incident.id)) if asked else {}))


@pages.get("/detectors")
def detectors() -> str:
    return _page("detectors.html", panels=store().panels.trust())


@pages.get("/labels")
def labels() -> str:
    given, page = store().labels.given()[::-1], page_in(request.args)
    entries = [label for label in given if label.allow]
    others = [label for label in given if not label.allow]
    shown = others[(page - 1) * PAGE : page * PAGE]
    return _page("labels.html", entries=entries, given=shown, total=len(others), page=page, size=PAGE)


@pages.app_errorhandler(HTTPException)
def refused(error: HTTPException) -> tuple[str, int]:
    return _error(error.name, error.description), error.code or 500


@pages.app_errorhandler(NetSentinelError)
def failed(error: NetSentinelError) -> tuple[str, int]:
    return _error("The state folder failed", str(error)), 500


def _error(heading: str, text: str | None) -> str:
    return render("error.html", request=request, moved=None, undone=None, heading=heading, text=text)


def _page(template: str, **values: Any) -> str:
    """A verdict comes back to the page that it was given on, and names its incident in the address."""
    label = store().labels.on(request.args.get("labelled", ""))
    moved = moved_by(store(), stored(label.about)) if label else None
    undone = request.args.get("undone", "")
    return render(template, request=request, moved=moved, undone=undone, revived=store().labels.on(undone), **values)


def _in_full(found: Stored) -> dict[str, Any]:
    panel = found.incident.panel
    trust = store().panels.trust(panel).get(panel, {})
    seen = of_subject(store(), found.incident.subject)
    return {"stored": found, "trust": trust, "sightings": seen, "state": shlex.quote(str(store().folder))}


def _list(filters: dict[str, str]) -> str:
    query, page = query_of(filters), page_in(request.args)
    with store().database.transaction(write=False):
        counts = tally(store(), query)
        return _page(
            "list.html",
            filters=filters,
            behaviours=store().incidents.behaviours(),
            sensors=sensors(store()),
            sightings=widely_seen(store(), query, SIGHTINGS + 1) if page == 1 else [],
            most_sightings=SIGHTINGS,
            counts=counts,
            hidden=store().incidents.count(query._replace(hidden=True)) if query.hidden is False else 0,
            chart=_beginnings(query, counts),
            found=ranked(store(), query, PAGE, (page - 1) * PAGE),
            page=page,
            size=PAGE,
        )


def _beginnings(query: Query, counts: Tally) -> Chart | None:
    if counts.first is None or counts.last is None:
        return None
    step = width_for(counts.first, counts.last, most=120)
    times, every, alerts = np.array([*beginnings(store(), query, step), (counts.last // step * step, 0, 0)]).T
    return traffic(times, step, [("lead", every), ("alert", alerts)], "Incidents that began")
