"""The note in a results folder that says which files we wrote, and from what."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from netsentinel.errors import NetSentinelError
from netsentinel.inputs.marks import Mark, digest

MANIFEST = ".netsentinel.json"
STATE = "state"
SAMPLE = 65_536


class Identity(BaseModel):
    name: str  # for messages; it is the content that tells inputs apart
    folders: list[str]  # digests of their paths
    files: list[tuple[Mark, int]]  # with the size of each, or zero if it is compressed or a pipe


class Manifest(BaseModel):
    format: Literal[2] = 2
    input: Identity
    files: dict[str, str] = {}  # a fingerprint by name
    several_runs: bool = False  # the logs have been added to

    def is_unchanged(self, path: Path) -> bool:
        return path.is_file() and not path.is_symlink() and self.files.get(path.name) == fingerprint(path)


def fingerprint(path: Path) -> str:
    """Size, start and end: enough to tell our file from one that was replaced or appended to."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(SAMPLE)
        file.seek(max(size - SAMPLE, 0))
        return f"{size}:{digest(start + file.read(SAMPLE))}"


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise NetSentinelError(
            f"{folder / MANIFEST} is damaged or from a newer version; choose another folder"
        ) from error


def own_results(folder: Path) -> set[str]:
    """The names in a folder that are ours."""
    try:
        manifest = read_manifest(folder)
        return (
            {STATE, *(name for name in manifest.files if manifest.is_unchanged(folder / name))} if manifest else set()
        )
    except PermissionError:
        return set()  # another user's results, which cannot be read either
