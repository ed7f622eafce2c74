"""From a YAML document to a model, with what the validator finds put in plain words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from netsentinel.documents.document import Document, Location
from netsentinel.documents.mistakes import Mistake, Mistakes, nearest, quoted, unknown

Loaded = TypeVar("Loaded", bound=BaseModel)
MAX_EXPLAINED = 1000
KEYS_AND_VALUES = "write keys with their values here, as in `key: value`"
PLAINER = {
    "model_type": KEYS_AND_VALUES,
    "dict_type": KEYS_AND_VALUES,
    "tuple_type": "write a list here, with a dash before each entry",
    "string_type": "write text here, in quotes if it looks like something else",
    "path_type": "write the path of one folder",
    "invalid_key": "unknown key: YAML reads it as a number, or as true or false",
}
PATTERNS = {"attack": "an ATT&CK id such as T1046 or T1071.004"}
A_NAME = "a name in lower-case letters, digits and hyphens, such as port-scan"


def validate(document: Document, model: type[Loaded]) -> Loaded:
    try:
        loaded = model.model_validate({} if document.data is None else document.data)
    except ValidationError as error:
        errors = error.errors(include_url=False)[:MAX_EXPLAINED]
        raise Mistakes([*document.repeats, *_explain(document, model, errors)]) from None
    if document.repeats:
        raise Mistakes(document.repeats)
    return loaded


def _explain(document: Document, model: type[BaseModel], errors: list[Any]) -> Iterator[Mistake]:
    # One slip can cause several errors: a misspelt key is missing too, and a union refuses once for each member.
    misspelt = {
        (*each["loc"][:-1], nearest(each["loc"][-1], _keys_at(model, each["loc"][:-1])))
        for each in errors
        if each["type"] == "extra_forbidden"
    }
    choices: dict[tuple[tuple[Any, ...], str], list[str]] = defaultdict(list)
    for error in errors:
        kind, location = error["type"], tuple(part for part in error["loc"] if not str(part).startswith("literal["))
        if kind == "extra_forbidden":
            place = document.mistake(location[:-1], unknown("key", location[-1], _keys_at(model, location[:-1])))
            yield place._replace(line=document.mistake(location, "").line)
        elif kind == "literal_error":
            choices[location, str(error["input"])] += re.findall(r"'(.*?)'", error["ctx"]["expected"])
        elif kind == "missing":
            if location not in misspelt:
                yield document.mistake(location, f"{location[-1]} is missing")
        else:
            yield document.mistake(location, _reworded(error))
    for (location, given), allowed in choices.items():
        yield document.mistake(location, unknown("key" if location[-1] == "[key]" else "value", given, allowed))


def _reworded(error: Any) -> str:
    kind, given = error["type"], error["input"]
    text = error["msg"].removeprefix("Value error, ").replace("Input should be", "this should be")
    if kind == "string_pattern_mismatch":
        return f"{quoted(given)} is not {PATTERNS.get(error['loc'][-1], A_NAME)}"
    if kind.startswith("date_"):
        return "write a date such as 2030-12-31"
    if text.endswith("has host bits set"):
        return f"{text}: write the network's first address, or leave out the / for one host"
    if text.endswith("IPv4 or IPv6 network"):
        return f"{quoted(given)} is not an address or a network; write several as [10.0.0.0/8, 192.168.0.1]"
    listed = text.partition(" are ")[2].split(", ")
    if listed[1:] and isinstance(given, str) and given.isascii() and (meant := nearest(given, listed)):
        return f"{text}; did you mean {meant}?"
    return PLAINER.get(kind, text)


def _keys_at(model: Any, location: Location) -> list[str]:
    """The keys of the model that a location leads to."""
    parts = iter(part for part in location if isinstance(part, str))
    for part in parts:
        annotation = model.model_fields[part].annotation
        if get_origin(annotation) is dict:
            next(parts, None)  # a name of the user's choosing
        model = next(_models_in(annotation))
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
