"""The results folder. We replace only files that we wrote, and another input's only when told to.

Results are made in a scratch folder and moved into place at the end, so a run that fails changes nothing. One that
is killed while it moves them has said so in the manifest, and the next takes back what it added.
"""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Self

from netsentinel.inputs.identity import identity_of, is_same_input
from netsentinel.inputs.manifest import MANIFEST, UNFINISHED, Manifest, fingerprint, read_manifest
from netsentinel.inputs.sensors import Sensors
from netsentinel.outputs.files import CONNECTIONS, EVE, NAMES, NOTICES, OF_A_SENSOR
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.locks import locked

LOGS = (EVE, NOTICES, CONNECTIONS)
SCRATCH, IN_USE = ".netsentinel-run-", "in-use.lock"


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _clear_abandoned(folder: Path) -> None:
    """A run that was killed leaves its scratch folder, but not its lock."""
    for scratch in folder.glob(f"{SCRATCH}*"):
        with contextlib.suppress(NetSentinelError, OSError):
            with locked(scratch / IN_USE):
                pass
            shutil.rmtree(scratch)


class ResultsFolder:
    def __init__(self, path: Path, names: list[str], inputs: Sensors, overwrite: bool, resumed: bool) -> None:
        """`names` are the files to be written. A run that is `resumed` adds to the logs of those before it."""
        self._path, self._names, self._overwrite = path, names, overwrite
        self._inputs, self._growing = inputs, LOGS if resumed else ()

    def __enter__(self) -> Self:
        if self._path.exists() and not self._path.is_dir():
            raise NetSentinelError(f"{self._path} is not a folder")
        with explaining_os_errors(about=self._path):
            self._check()
            self._made = not self._path.exists()
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            _clear_abandoned(self._path)
            self.scratch = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=self._path)).absolute()
            self._lock = contextlib.ExitStack()
            with contextlib.suppress(NetSentinelError):  # some network file systems have no locks
                self._lock.enter_context(locked(self.scratch / IN_USE))
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._commit()
        finally:
            self._lock.close()
            shutil.rmtree(self.scratch, ignore_errors=True)  # another run may now be clearing it too
            if failure is not None and self._made:
                with contextlib.suppress(OSError):
                    self._path.rmdir()

    def _check(self) -> list[str]:
        """Refuse what must not be done, and return the earlier results that this run replaces."""
        earlier = read_manifest(self._path)
        of_sensors = filter(OF_A_SENSOR.fullmatch, [*self._names, *(earlier.files if earlier else ())])
        present = [name for name in dict.fromkeys([*NAMES, *of_sensors]) if os.path.lexists(self._path / name)]
        ours = [name for name in present if earlier and self._is_ours(name, earlier)]
        for name in self._names:
            if name in present and name not in ours:
                raise NetSentinelError(
                    f"{self._path / name} was not written by NetSentinel, or has changed since; choose another folder"
                )
        results = {_inode(self._path / name) for name in ours}
        for file in self._inputs.files:
            if not file.pipe and file.path.exists() and _inode(file.path) in results:
                raise NetSentinelError(f"{file.path} is one of the results in {self._path}; choose another folder")
        if ours and earlier and not (self._overwrite or self._growing):
            if earlier.several_runs:
                advice = "its checkpoint is gone, so pass" if self._inputs.in_series else "pass --resume, or"
                raise NetSentinelError(f"{self._path} holds the results of several runs; {advice} --overwrite")
            if not is_same_input(self._inputs, earlier.input):
                raise NetSentinelError(
                    f"{self._path} holds the results of another input ({earlier.input.name}); "
                    "choose another folder, or pass --overwrite"
                )
        return ours

    def _is_ours(self, name: str, earlier: Manifest) -> bool:
        """Log rotation may have emptied one that is to grow."""
        path = self._path / name
        emptied = name in self._growing and name in earlier.files and not path.is_symlink() and not path.stat().st_size
        return emptied or earlier.is_unchanged(path)

    def _commit(self) -> None:
        replaced = self._check()  # again: another program may have written there meanwhile
        grown = [name for name in replaced if name in self._growing]
        manifest = Manifest(
            input=identity_of(self._inputs),
            files=dict.fromkeys((*self._names, *replaced), UNFINISHED),
            several_runs=bool(grown),
            begun_from=self._inputs.begun_from,
            lengths={name: self._length_to_keep(name) for name in grown},
        )
        self._publish(manifest)
        for name in replaced:
            if name in grown:
                os.truncate(self._path / name, manifest.lengths[name])
            else:
                (self._path / name).unlink()
        for name in self._names:
            if name in grown:
                self._append(name)
            else:
                self._move(name)
        manifest.files = {name: fingerprint(self._path / name) for name in (*self._names, *grown)}
        self._publish(manifest)

    def _length_to_keep(self, name: str) -> int:
        """A run that left no checkpoint is being done again. Alerts that it got as far as storing are not repeated."""
        size, earlier = (self._path / name).stat().st_size, read_manifest(self._path)
        again = earlier and earlier.begun_from == self._inputs.begun_from
        if earlier and again and (name == CONNECTIONS or earlier.files.get(name) == UNFINISHED):
            return min(size, earlier.lengths.get(name, size))
        return size

    def _publish(self, manifest: Manifest) -> None:
        (self.scratch / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
        self._move(MANIFEST)

    def _append(self, name: str) -> None:
        """In place, so that a shipper that follows the log sends nothing twice. A header alone is not worth adding."""
        with (self.scratch / name).open("rb") as new, (self._path / name).open("ab") as log:
            if not all(line.startswith(b"#") for line in new):
                new.seek(0)
                shutil.copyfileobj(new, log)

    def _move(self, name: str) -> None:
        (self.scratch / name).chmod(0o600)  # results hold people's browsing
        (self.scratch / name).replace(self._path / name)
