"""Reading a folder of rule files."""

from collections import Counter
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from netsentinel.errors import NetSentinelError
from netsentinel.rules.model import Behaviour

# A wheel carries the rules inside the package; a checkout has them at its top.
PACKAGED = Path(__file__).parent / "builtin"
BUILTIN = PACKAGED if PACKAGED.is_dir() else Path(__file__).parents[2] / "rules"
MAX_SIZE = 1 << 20

Loaded = TypeVar("Loaded", bound=BaseModel)


def load_rules(folder: Path = BUILTIN) -> list[Behaviour]:
    behaviours = [load_yaml(path, Behaviour) for path in sorted(folder.glob("*.yaml"))]
    if not behaviours:
        raise NetSentinelError(f"{folder} has no rule files (*.yaml)")
    claims = Counter(
        claim
        for each in behaviours
        for claim in (f"behaviour {each.behaviour}", f"number {each.number}", *(f"panel {n}" for n in each.panels))
    )
    if repeated := [claim for claim, count in claims.items() if count > 1]:
        raise NetSentinelError(f"{folder}: two rule files have the {repeated[0]}")
    return behaviours


def load_yaml(path: Path, model: type[Loaded]) -> Loaded:
    with path.open("rb") as file:
        text = file.read(MAX_SIZE + 1)
    if len(text) > MAX_SIZE:
        raise NetSentinelError(f"{path} is larger than {MAX_SIZE:,} bytes")
    try:
        return model.model_validate(yaml.safe_load(text) or {})
    except RecursionError:
        raise NetSentinelError(f"{path} is nested too deeply") from None
    except yaml.YAMLError as error:
        raise NetSentinelError(f"{path}: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise NetSentinelError(f"{path}: {place}: {first['msg'].removeprefix('Value error, ')}") from error
