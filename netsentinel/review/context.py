"""What every request needs: its own connection to the store, and the templates."""

from typing import Any

from flask import abort, current_app, g

from netsentinel.store import Store, Stored
from netsentinel.support.errors import NetSentinelError

STATE, TEMPLATES = "NETSENTINEL_STATE", "NETSENTINEL_TEMPLATES"


def store() -> Store:
    if "store" not in g:
        g.store = Store(current_app.config[STATE])
    return g.store


def close_store(_failure: BaseException | None) -> None:
    if "store" in g:
        g.pop("store").database.close()


def stored(id: str) -> Stored:
    """With its picture and findings."""
    try:
        return store().incidents.get(id)._replace(incident=store().incidents.whole(id))
    except NetSentinelError as error:
        abort(404, str(error))


def render(template: str, **values: Any) -> str:
    return current_app.config[TEMPLATES].get_template(template).render(values)
