"""What a stage has learned, as a tree of dictionaries, lists, plain values and arrays.

A stage either names the attributes that hold it in `KEPT`, or has `state` and `restore`. The names, less their
underscores, are part of the checkpoint format.
"""

from typing import Any

import numpy as np

from netsentinel.compiled.jit import Array

PLAIN = {int, float, bool, str, type(None), np.ndarray}


def snapshot(thing: Any) -> Any:
    """The arrays are live, not copies."""
    if type(thing) in PLAIN:
        return thing
    if hasattr(thing, "KEPT"):
        return {name.lstrip("_"): snapshot(getattr(thing, name)) for name in thing.KEPT}
    if hasattr(thing, "restore"):
        return snapshot(thing.state())
    if isinstance(thing, dict):
        return {name: snapshot(each) for name, each in thing.items()}
    if isinstance(thing, list | tuple):
        return [snapshot(each) for each in thing]
    if isinstance(thing, np.void):
        return np.array([thing])
    return thing.item() if isinstance(thing, np.generic) else thing


def revive(thing: Any, saved: Any) -> Any:
    """The thing as it was when `saved` was taken. Stages change in place; a dictionary's new entries stay new."""
    if hasattr(thing, "KEPT"):
        for name in thing.KEPT:
            setattr(thing, name, revive(getattr(thing, name), saved[name.lstrip("_")]))
    elif hasattr(thing, "restore"):
        thing.restore(saved)
    elif isinstance(thing, dict):
        thing.update({name: revive(thing[name], saved[name]) for name in thing.keys() & saved.keys()})
    elif isinstance(thing, tuple) and hasattr(thing, "_make"):  # a kernel's arrays
        return thing._make(revive(*pair) for pair in zip(thing, saved, strict=True))
    elif isinstance(thing, np.ndarray | np.void):
        if saved.dtype != thing.dtype:
            raise ValueError(f"an array holds {saved.dtype}, not {thing.dtype}")
        return saved.view(thing.dtype)[0] if isinstance(thing, np.void) else saved.view(thing.dtype)
    else:
        return saved
    return thing


def refill(table: Array, saved: Array) -> None:
    """Restore the first rows of a table, whose others were not saved."""
    table[: len(saved)] = revive(table, saved)
