"""`netsentinel label`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from netsentinel.cli.common import failing_plainly, importing, state_option
from netsentinel.support.errors import printable

if TYPE_CHECKING:
    from netsentinel.store import Store


@click.command()
@click.argument("id")
@click.argument("verdict", type=click.Choice(["benign", "malicious"], False), required=False)
@click.option("--note", default="", metavar="TEXT", help="Why, for whoever reads it later.")
@click.option("--undo", is_flag=True, help="Take back the latest label on ID, which may also be a flow's uid.")
@state_option
def label(id: str, verdict: str | None, note: str, undo: bool, state: Path) -> None:
    """Say what an incident was, and teach the consensus.

    The first few characters of an ID will do.
    """
    if undo == bool(verdict) or (undo and note):
        raise click.UsageError("give either benign or malicious, or --undo by itself")
    with importing():
        from netsentinel.store import Store

    with failing_plainly(), Store(state) as store, store.database.transaction():
        said = _undo(store, id) if undo else _give(store, id, verdict == "malicious", note)
    click.echo(printable(said))


def _give(store: "Store", prefix: str, malicious: bool, note: str) -> str:
    incident = store.incidents.get(prefix).incident
    store.labels.give(incident.id, malicious, note)
    what = f"this {incident.behaviour}"
    if incident.source or incident.target:
        what += f" from {incident.source}" if incident.source else f" on {incident.target}"
    if not malicious:
        return f"{incident.id} is benign: {what} stays hidden unless it grows markedly, and its votes count for less"
    fate = "stays a lead, as its panel never alerts"
    if store.panels.can_alert(incident.id):
        fate = "alerts from now on, even when it would be only a lead"
    return f"{incident.id} is malicious: {what} {fate}, and its votes count for more"


def _undo(store: "Store", given: str) -> str:
    about = given if given.isprintable() and store.labels.on(given) else store.incidents.get(given).incident.id
    undone, earlier = store.labels.undo(about), store.labels.on(about)
    now = f"the earlier {earlier.verdict} label stands again" if earlier else "it is judged like any other again"
    return f"Took back the {undone.verdict} label on {about}: {now}"
