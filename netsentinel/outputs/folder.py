"""The results folder. We replace only files that we wrote, and another input's only when told to.

Results are made in a scratch folder and moved into place at the end, so a run that fails changes nothing.
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Self

from netsentinel.errors import NetSentinelError, explaining_os_errors
from netsentinel.inputs import Inputs
from netsentinel.inputs.identity import identity_of, is_same_input
from netsentinel.inputs.manifest import MANIFEST, Manifest, fingerprint, read_manifest
from netsentinel.outputs.files import NAMES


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
        earlier = read_manifest(self._path)
        present = [name for name in NAMES if os.path.lexists(self._path / name)]
        ours = [name for name in present if earlier and earlier.is_unchanged(self._path / name)]
        for name in self._names:
            if name in present and name not in ours:
                raise NetSentinelError(
                    f"{self._path / name} was not written by NetSentinel, or has changed since; choose another folder"
                )
        for file in self._inputs.files:
            if not file.pipe and file.path.exists() and any(file.path.samefile(self._path / name) for name in ours):
                raise NetSentinelError(f"{file.path} is one of the results in {self._path}; choose another folder")
        if ours and earlier and not self._overwrite and not is_same_input(self._inputs, earlier.input):
            raise NetSentinelError(
                f"{self._path} holds the results of another input ({earlier.input.name}); "
                "choose another folder, or pass --overwrite"
            )
        return ours

    def _commit(self) -> None:
        replaced = self._check()  # again: another program may have written there meanwhile
        manifest = Manifest(
            input=identity_of(self._inputs),
            files={name: fingerprint(self.scratch / name) for name in self._names},
        )
        (self.scratch / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
        for name in replaced:
            (self._path / name).unlink()
        for name in (MANIFEST, *self._names):
            (self.scratch / name).chmod(0o600)  # results hold people's browsing
            (self.scratch / name).replace(self._path / name)
