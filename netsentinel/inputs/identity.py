"""Whether today's input is the one that was analysed before. It may have grown, or been rotated or compressed."""

import os

from pydantic import BaseModel

from netsentinel.inputs.finding import is_folder
from netsentinel.inputs.marks import Mark, Marks, digest
from netsentinel.inputs.source import Inputs


class Identity(BaseModel):
    name: str  # for messages; it is the content that tells inputs apart
    folders: list[str]  # digests of their paths
    files: list[Mark]


def _folders(inputs: Inputs) -> list[str]:
    return sorted(digest(os.fsencode(path.resolve())) for path in inputs.paths if is_folder(path))


def identity_of(inputs: Inputs) -> Identity:
    return Identity(name=ascii(inputs.name)[1:-1], folders=_folders(inputs), files=[file.mark for file in inputs.files])


def is_same_input(inputs: Inputs, earlier: Identity) -> bool:
    """Every earlier file must still be there, but for a folder one is enough, since old logs expire."""
    same_folders = bool(earlier.folders) and earlier.folders == _folders(inputs)
    marks, missing = Marks(earlier.files), set(earlier.files)
    for file in inputs.files:
        present = {file.mark} if file.mark in missing else marks.of_beginnings(file.head())
        missing -= present
        if not missing or (present and same_folders):
            return True
    return False
