"""The detectors by the names that users know them by."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from netsentinel.detectors.base import Detector
from netsentinel.detectors.edge.anoedge_g import AnoEdgeG
from netsentinel.detectors.edge.anoedge_l import AnoEdgeL
from netsentinel.detectors.edge.anograph import AnoGraph, AnoGraphK
from netsentinel.detectors.edge.midas import Midas, MidasR
from netsentinel.detectors.edge.midas_f import MidasF
from netsentinel.detectors.record.memstream import MemStream
from netsentinel.detectors.record.mstream import MStream
from netsentinel.detectors.record.subspace import Subspace
from netsentinel.support.errors import NetSentinelError

EDGE_DETECTORS: dict[str, type[Detector[Any]]] = {
    "midas": Midas,
    "midas-r": MidasR,
    "midas-f": MidasF,
    "anoedge-g": AnoEdgeG,
    "anoedge-l": AnoEdgeL,
    "anograph": AnoGraph,
    "anograph-k": AnoGraphK,
}
RECORD_DETECTORS: dict[str, type[Detector[Any]]] = {"mstream": MStream, "memstream": MemStream, "subspace": Subspace}
DETECTORS = EDGE_DETECTORS | RECORD_DETECTORS
Seed = Annotated[int, Field(ge=0, lt=2**63)]


def settings_of(name: str) -> dict[str, Any]:
    """The keywords that a detector takes, with their types."""
    kinds = [kind for kind in DETECTORS[name].__mro__ if issubclass(kind, Detector)]
    parameters = [each for kind in kinds for each in inspect.signature(kind).parameters.values()]
    return {each.name: each.annotation for each in parameters if each.kind == each.KEYWORD_ONLY}


def checked_settings(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a user typed, as the types that the detector takes."""
    known, checked = settings_of(name) | {"seed": Seed}, {}
    for key, value in settings.items():
        if key not in known:
            raise NetSentinelError(f"{name} has no setting {key}; it has {', '.join(known)}")
        try:
            checked[key] = value if key == "encoder" else TypeAdapter(known[key]).validate_python(value)
        except ValidationError as error:
            raise NetSentinelError(f"{name}: {key}: {error.errors()[0]['msg']}") from None
    return checked


def make_detector(name: str, settings: Mapping[str, Any], widths: tuple[int, ...] = ()) -> Detector[Any]:
    """From settings that a user typed. A record detector needs the `widths` of its numbers and its categories."""
    try:
        return DETECTORS[name](*widths, **checked_settings(name, settings))
    except (ValueError, OverflowError, MemoryError) as error:
        raise NetSentinelError(f"{name}: {error}") from None
