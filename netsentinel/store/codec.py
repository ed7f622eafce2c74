"""Evidence as JSON. Reading makes only the types listed here, and imports each when it is first met."""

import base64
import json
import zlib
from functools import cache
from importlib import import_module
from typing import Any

TYPE = "@"
MODULES = {
    "netsentinel.incidents.incident": ("Also", "Definition", "Link", "Picture", "Sample", "Selector", "Vote"),
    "netsentinel.scoring.labels": ("Finding",),
    "netsentinel.flows.conditions": ("Condition", "Filter"),
    "netsentinel.rules.model": ("Behaviour", "Panel", "Signs"),
    "netsentinel.rules.rule": ("Rule",),
}


def encode(value: Any) -> str:
    return json.dumps(_plain(value), separators=(",", ":"))


def decode(text: str) -> Any:
    """Sequences come back as tuples."""
    return _rich(json.loads(text))


@cache
def _maker(name: str) -> Any:
    """A model is not validated again, since it holds what its validators made and not what a user would write."""
    (module,) = (module for module, names in MODULES.items() if name in names)
    kind = getattr(import_module(module), name)
    return getattr(kind, "model_construct", kind)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if hasattr(value, "dtype"):
        packed = base64.b64encode(zlib.compress(value.tobytes(), 1)).decode()
        return {TYPE: "array", "dtype": value.dtype.str, "shape": value.shape, "packed": packed}
    if hasattr(value, "_fields"):
        fields = value._asdict()
    elif hasattr(value, "model_fields_set"):
        fields = {name: getattr(value, name) for name in sorted(value.model_fields_set)}
    else:
        return [_plain(each) for each in value]
    _maker(type(value).__name__)  # what could not be read is not written
    return {TYPE: type(value).__name__, **_plain(fields)}


def _rich(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_rich, value))
    if not isinstance(value, dict):
        return value
    fields = {key: _rich(each) for key, each in value.items() if key != TYPE}
    if TYPE not in value:
        return fields
    return _array(**fields) if value[TYPE] == "array" else _maker(value[TYPE])(**fields)


def _array(dtype: str, shape: tuple[int, ...], packed: str) -> Any:
    import numpy as np

    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), dtype).reshape(shape).copy()
