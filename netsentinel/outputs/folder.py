"""The results folder. We replace only files that we wrote, and another input's only when told to.

Results are made in a scratch folder and moved into place at the end, so a run that fails changes nothing.
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from netsentinel.errors import NetSentinelError, explaining_os_errors
from netsentinel.inputs import Inputs
from netsentinel.inputs.identity import Identity, identity_of, is_same_input
from netsentinel.inputs.marks import digest
from netsentinel.outputs.files import NAMES

MANIFEST = ".netsentinel.json"
SAMPLE = 65_536


class Manifest(BaseModel):
    format: Literal[2] = 2
    input: Identity
    files: dict[str, str] = {}  # a fingerprint by name


def _fingerprint(path: Path) -> str:
    """Size, start and end: enough to tell our file from one that was replaced or appended to."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(SAMPLE)
        file.seek(max(size - SAMPLE, 0))
        return f"{size}:{digest(start + file.read(SAMPLE))}"


class ResultsFolder:
    def __init__(self, path: Path, names: list[str], inputs: Inputs, overwrite: bool) -> None:
        """`names` are the files to be written."""
        self._path, self._names, self._overwrite = path, names, overwrite
        self._inputs = inputs

    def __enter__(self) -> Self:
        if self._path.exists() and not self._path.is_dir():
            raise NetSentinelError(f"{self._path} is not a folder")
        with explaining_os_errors(about=self._path):
            self._check()
            self._made = not self._path.exists()
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.scratch = Path(tempfile.mkdtemp(prefix=".netsentinel-", dir=self._path)).absolute()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._commit()
        finally:
            shutil.rmtree(self.scratch)
            if failure is not None and self._made:
                with contextlib.suppress(OSError):
                    self._path.rmdir()

    def _check(self) -> list[str]:
        """Refuse what must not be done, and return the earlier results that this run replaces."""
        earlier = self._read_manifest()
        present = [name for name in NAMES if os.path.lexists(self._path / name)]
        ours = [name for name in present if earlier and self._is_unchanged(name, earlier)]
        for name in self._names:
            if name in present and name not in ours:
                raise NetSentinelError(
                    f"{self._path / name} was not written by NetSentinel, or has changed since; choose another folder"
                )
        for file in self._inputs.files:
            if not file.pipe and any((self._path / name).samefile(file.path) for name in ours):
                raise NetSentinelError(f"{file.path} is one of the results in {self._path}; choose another folder")
        if ours and earlier and not self._overwrite and not is_same_input(self._inputs, earlier.input):
            raise NetSentinelError(
                f"{self._path} holds the results of another input ({earlier.input.name}); "
                "choose another folder, or pass --overwrite"
            )
        return ours

    def _is_unchanged(self, name: str, earlier: Manifest) -> bool:
        path = self._path / name
        return path.is_file() and not path.is_symlink() and earlier.files.get(name) == _fingerprint(path)

    def _read_manifest(self) -> Manifest | None:
        try:
            return Manifest.model_validate_json((self._path / MANIFEST).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise NetSentinelError(
                f"{self._path / MANIFEST} is damaged or from a newer version; choose another folder"
            ) from error

    def _commit(self) -> None:
        replaced = self._check()  # again: another program may have written there meanwhile
        manifest = Manifest(
            input=identity_of(self._inputs),
            files={name: _fingerprint(self.scratch / name) for name in self._names},
        )
        (self.scratch / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
        for name in replaced:
            (self._path / name).unlink()
        for name in (MANIFEST, *self._names):
            (self.scratch / name).chmod(0o600)  # results hold people's browsing
            (self.scratch / name).replace(self._path / name)
