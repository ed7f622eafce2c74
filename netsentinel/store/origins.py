"""Which input an incident came from, so that analysing one again replaces its incidents and no other's."""

from collections.abc import Sequence

from netsentinel.incidents.incident import Incident
from netsentinel.inputs import Inputs
from netsentinel.inputs.identity import Identity, identity_of, is_same_input
from netsentinel.store.incidents import UNLABELLED
from netsentinel.store.store import Store

# A folder's old logs expire, so an analysis speaks only for the time that it covered.
COVERED = "start BETWEEN ? AND ?"


def filter_of(store: Store, id: str) -> str | None:
    """The BPF filter through which an incident's input was read."""
    sql = "SELECT bpf FROM incidents JOIN origins ON origin = origins.number WHERE id = ?"
    return store.database.value(sql, id) or None


def save_incidents(
    store: Store, inputs: Inputs, bpf: str, incidents: Sequence[Incident], taught: int, replace: bool
) -> None:
    """With `replace`, what this input gave before and gives no more is dropped, unless it is labelled."""
    database, span = store.database, (inputs.intake.first, inputs.intake.last)
    found, own = {incident.id for incident in incidents}, (identity_of(inputs).model_dump_json(), bpf)
    with database.transaction():
        overlapping = f"number IN (SELECT origin FROM incidents WHERE {COVERED})"
        earlier = database.run(f"SELECT number, identity FROM origins WHERE bpf = ? AND {overlapping}", bpf, *span)
        for origin, identity in earlier if replace else ():
            if is_same_input(inputs, Identity.model_validate_json(identity)):
                sql = f"SELECT id FROM incidents WHERE origin = ? AND {COVERED} AND {UNLABELLED}"
                for id in {id for (id,) in database.run(sql, origin, *span)} - found:
                    database.run("DELETE FROM incidents WHERE id = ?", id)
        database.run("INSERT OR IGNORE INTO origins (identity, bpf) VALUES (?, ?)", *own)
        origin = database.value("SELECT number FROM origins WHERE identity = ? AND bpf = ?", *own)
        store.incidents.save(incidents, origin, taught)
        database.run("DELETE FROM origins WHERE number NOT IN (SELECT origin FROM incidents WHERE origin NOTNULL)")
