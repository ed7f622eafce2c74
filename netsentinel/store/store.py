"""A state folder, opened."""

import os
from os import PathLike
from pathlib import Path
from typing import Self

from netsentinel.store.alerts import Alerts
from netsentinel.store.database import Database
from netsentinel.store.incidents import Incidents
from netsentinel.store.labels import Labels
from netsentinel.store.panels import Panels
from netsentinel.support.errors import NetSentinelError, explaining_os_errors

FILE = "netsentinel.db"
IN_RESULTS = "state"


def locate(folder: str | PathLike[str]) -> Path:
    """The file of a state folder. A results folder stands for the state folder inside it."""
    own, inner = Path(folder, FILE), Path(folder, IN_RESULTS, FILE)
    return inner if not own.exists() and inner.exists() else own


def within(results: str | PathLike[str]) -> Path:
    """The state folder of a results folder, which is that folder itself if it has been used as one."""
    return Path(results) if os.path.lexists(Path(results, FILE)) else Path(results, IN_RESULTS)


def check_creatable(folder: Path) -> None:
    """Find out now, and not after a long run, without making anything."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise NetSentinelError(f"{nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise NetSentinelError(f"{nearest}: permission denied")


class Store:
    """Each thread opens its own. Every method is atomic, and `database.transaction()` makes several so."""

    def __init__(self, folder: str | PathLike[str], *, create: bool = False) -> None:
        with explaining_os_errors():
            path = locate(folder)
            if create:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            elif not path.exists():
                raise NetSentinelError(
                    f"nothing is stored in {Path(folder).absolute()}; give --state the folder that `analyze -o` wrote"
                )
            self.database = Database(path)
        self.folder = path.parent
        self.labels = Labels(self.database)
        self.incidents = Incidents(self.database, self.labels)
        self.alerts = Alerts(self.database)
        self.panels = Panels(self.database, self.labels)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()
