"""The note in a results folder that says which files we wrote, and from what."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from netsentinel.inputs.marks import Mark, digest
from netsentinel.support.errors import NetSentinelError

MANIFEST = ".netsentinel.json"
SAMPLE = 65_536
UNFINISHED = ""  # for a fingerprint, while the file is being put in place
# Wherever a state folder is, its files must not be opened: closing one would give up this process's lock on it.
STATE_FILE = re.compile(
    r"netsentinel\.db(-\w+)?|(resume|sensor)\.lock(-journal)?|(resume|last-run|checkpoint)\.zip(\.new)?"
)
ROTATED_CONNECTIONS = re.compile(r"conn\.log[.-]\d.*")


class Identity(BaseModel):
    name: str  # for messages; it is the content that tells inputs apart
    folders: list[str]  # digests of their paths
    files: list[tuple[Mark, int]]  # with the size of each, or zero if it is compressed or a pipe


class Manifest(BaseModel):
    format: Literal[2] = 2
    input: Identity
    files: dict[str, str] = {}  # a fingerprint by name
    several_runs: bool = False  # the logs have been added to
    begun_from: str = ""  # a digest of what had been read before this run
    lengths: dict[str, int] = {}  # of the logs, before this run added to them

    def is_unchanged(self, path: Path) -> bool:
        ordinary = path.is_file() and not path.is_symlink()
        return ordinary and self.files.get(path.name) in (UNFINISHED, fingerprint(path))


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


def own_results(folder: Path, names: list[str]) -> set[str]:
    """Which of a folder's files are ours. A rotated conn.log would else be read in place of the captures."""
    try:
        if not (manifest := read_manifest(folder)):
            return set()
        rotated = filter(ROTATED_CONNECTIONS.fullmatch, names) if "conn.log" in manifest.files else ()
        return {*rotated, *(name for name in manifest.files if manifest.is_unchanged(folder / name))}
    except PermissionError:
        return set()  # another user's results, which cannot be read either
