"""The requests that change something: a label, an allowlist entry, and taking either back."""

from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug import Response

from netsentinel.review.context import store, stored
from netsentinel.review.forms import entry_in

NEWS = ("labelled", "undone")

verdicts = Blueprint("verdicts", __name__)


@verdicts.post("/incidents/<id>/label")
def label(id: str) -> Response:
    if (verdict := request.form.get("verdict")) not in ("benign", "malicious"):
        abort(400, "A verdict is benign or malicious")
    id = stored(id).incident.id
    store().labels.give(id, verdict == "malicious", request.form.get("note", "").strip())
    return _back(labelled=id)


@verdicts.post("/incidents/<id>/allow")
def allow(id: str) -> Response:
    incident = stored(id).incident
    behaviours = (jury.behaviour for jury in store().panels.juries())
    entry = entry_in(request.form, incident, (each.behaviour for each in behaviours if each.last_resort))
    store().labels.give(incident.id, False, entry["reason"], entry)
    return _back(labelled=incident.id)


@verdicts.post("/undo")
def undo() -> Response:
    """The form names the label by its time too, so that sending it twice does not take back two."""
    about = request.form.get("about", "")
    with store().database.transaction():
        if not (standing := store().labels.on(about)) or str(standing.time) != request.form.get("time"):
            abort(409, "That label has already been taken back or replaced")
        store().labels.undo(about)
    return _back(undone=about)


def _back(**news: str) -> Response:
    """To the page that the form was on."""
    path, _, arguments = request.form.get("back", "").partition("?")
    if not (path.startswith(f"{request.script_root}/") and path.isprintable()):
        path = url_for("pages.incidents")
    kept = [(name, value) for name, value in parse_qsl(arguments) if name not in NEWS]
    return redirect(f"{path}?{urlencode([*kept, *news.items()])}", 303)
