"""Whether today's input is the one that was analysed before. It may have grown, or been rotated or compressed."""

import os
from contextlib import suppress

from netsentinel.inputs.finding import Found, is_folder
from netsentinel.inputs.manifest import Identity
from netsentinel.inputs.marks import Marks, digest
from netsentinel.inputs.sensors import Sensors
from netsentinel.inputs.source import Inputs

__all__ = ["Identity", "identity_of", "is_same_input"]


def _plain_size(file: Found) -> int:
    return 0 if file.is_packed else file.size


def _folders(inputs: Inputs | Sensors) -> list[str]:
    return sorted(digest(os.fsencode(path.resolve())) for path in inputs.paths if is_folder(path))


def identity_of(inputs: Inputs | Sensors) -> Identity:
    files = [(file.mark, _plain_size(file)) for file in inputs.files]
    return Identity(name=ascii(inputs.name)[1:-1], folders=_folders(inputs), files=files)


def is_same_input(inputs: Inputs | Sensors, earlier: Identity) -> bool:
    """Every earlier file must still be there, but for a folder one is enough, since old logs expire."""
    if any(mark in inputs.read_earlier for mark, _ in earlier.files):
        return True  # this run goes on from that one
    same_folders = bool(earlier.folders) and earlier.folders == _folders(inputs)
    missing = dict(earlier.files)
    marks = Marks(missing)
    for file in inputs.files:
        with suppress(FileNotFoundError):
            for mark in marks.of_beginnings(file.head()) & missing.keys():
                if not 0 < _plain_size(file) < missing[mark]:
                    del missing[mark]
                    if same_folders or not missing:
                        return True
    return False
