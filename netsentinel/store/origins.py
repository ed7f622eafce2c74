"""Which input an incident came from, so that analysing one again replaces its incidents and no other's."""

from collections.abc import Sequence

from netsentinel.flows.source import Intake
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
    store: Store, read: Sequence[tuple[Inputs, Intake, Sequence[Incident]]], taught: int, replace: bool
) -> None:
    """Each sensor's. With `replace`, what its input gave before and gives no more is dropped, unless it is labelled."""
    database, found = store.database, {incident.id for *_, incidents in read for incident in incidents}
    with database.transaction():
        for inputs, intake, _ in read if replace else ():
            for id in _given_before(store, inputs, intake) - found:
                database.run("DELETE FROM incidents WHERE id = ?", id)
        for inputs, _, incidents in read:
            own = identity_of(inputs).model_dump_json(), inputs.bpf or ""
            database.run("INSERT OR IGNORE INTO origins (identity, bpf) VALUES (?, ?)", *own)
            origin = database.value("SELECT number FROM origins WHERE identity = ? AND bpf = ?", *own)
            store.incidents.save(incidents, origin, taught)
        database.run("DELETE FROM origins WHERE number NOT IN (SELECT origin FROM incidents WHERE origin NOTNULL)")


def _given_before(store: Store, inputs: Inputs, intake: Intake) -> set[str]:
    run, span = store.database.run, (intake.first, intake.last)
    overlapping = f"number IN (SELECT origin FROM incidents WHERE {COVERED})"
    earlier = run(f"SELECT number, identity FROM origins WHERE bpf = ? AND {overlapping}", inputs.bpf or "", *span)
    same = (origin for origin, identity in earlier if is_same_input(inputs, Identity.model_validate_json(identity)))
    sql = f"SELECT id FROM incidents WHERE origin = ? AND {COVERED} AND {UNLABELLED}"
    return {id for origin in same for (id,) in run(sql, origin, *span)}
