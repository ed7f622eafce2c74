"""Evidence as JSON. Reading makes only the types listed here, and imports each when it is first met."""

import base64
import json
import zlib
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

TYPE = "@"
SCALARS = (str, int, float, type(None), bool)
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
    value = json.loads(text, object_hook=_rich)
    return _rich(value) if isinstance(value, list) else value


@cache
def _maker(name: str) -> Any:
    """A model is not validated again, since it holds what its validators made and not what a user would write."""
    (module,) = (module for module, names in MODULES.items() if name in names)
    kind = getattr(import_module(module), name)
    return getattr(kind, "model_construct", kind)


def _plain(value: Any) -> Any:
    """Most values are scalars, so those are told from the rest without a call."""
    if isinstance(value, SCALARS):
        return value
    if isinstance(value, dict):
        return _fields(value.items())
    if hasattr(value, "_fields"):
        return _typed(value, zip(value._fields, value, strict=True))
    if hasattr(value, "dtype"):
        packed = base64.b64encode(zlib.compress(value.tobytes(), 1)).decode()
        return {TYPE: "array", "dtype": value.dtype.str, "shape": value.shape, "packed": packed}
    if hasattr(value, "model_fields_set"):
        return _filter(value) if type(value).__name__ == "Filter" else _model(value)
    return [each if type(each) in SCALARS else _plain(each) for each in value]


def _fields(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: each if type(each) in SCALARS else _plain(each) for name, each in pairs}


def _typed(value: Any, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    _maker(type(value).__name__)  # what could not be read is not written
    return {TYPE: type(value).__name__, **_fields(pairs)}


def _model(value: Any) -> dict[str, Any]:
    return _typed(value, ((name, getattr(value, name)) for name in sorted(value.model_fields_set)))


_filter = cache(_model)  # every incident repeats its panel's few


def _rich(value: list[Any] | dict[str, Any]) -> Any:
    """The parser has already been through the dictionaries inside."""
    if isinstance(value, list):
        return tuple([_rich(each) if type(each) is list else each for each in value])
    fields = {key: _rich(each) if type(each) is list else each for key, each in value.items()}
    if (kind := fields.pop(TYPE, None)) is None:
        return fields
    return _array(**fields) if kind == "array" else _maker(kind)(**fields)


def _array(dtype: str, shape: tuple[int, ...], packed: str) -> Any:
    import numpy as np

    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), dtype).reshape(shape).copy()
