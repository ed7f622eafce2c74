"""Zeek's or Suricata's log files as a live source."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from netsentinel.flows.source import Batch
from netsentinel.live.logs.feeds import FeedSource
from netsentinel.live.logs.followed import Followed
from netsentinel.support.errors import NetSentinelError

ZEEK_LOGS = [f"{prefix}{log}.log" for prefix in ("", "json_streaming_") for log in ("conn", "dns", "ssl", "http")]
USUAL_NAMES = [*ZEEK_LOGS, "eve.json"]
THREADED_EVE = re.compile(r"eve\.\d{1,3}\.json")
DENIED = "add the sensor's user to the group that may read it"


class Follow(FeedSource):
    """A path is a log, or a folder of them. It need not exist yet, since its writer may start after us."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = list(dict.fromkeys(path.absolute() for path in paths))
        super().__init__(", ".join(map(str, self._paths)))
        for path in self._paths:
            try:
                path.parent.lstat()
                os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            except PermissionError:
                raise NetSentinelError(f"{path}: permission denied; {DENIED}") from None
            except FileNotFoundError:
                if not os.path.lexists(path.parent):
                    raise NetSentinelError(f"{path.parent}: no such folder") from None
        self._files: dict[Path, Followed] = {}
        self._stack.callback(self._close_files)

    def start(self, position: dict[str, Any], watermark: int = 0) -> None:
        super().start(position, watermark)
        self._positions: dict[str, Any] = position.get("files", {})
        self._find_files()

    def feeds(self) -> Sequence[Followed]:
        return list(self._files.values())

    def position(self) -> dict[str, Any]:
        files = self._positions | {str(path): file.position() for path, file in self._files.items()}
        return super().position() | {"files": files}

    def _read(self) -> Iterator[Batch]:
        self._find_files()
        self.troubles = {}
        yield from super()._read()
        self.troubles |= {str(path): file.trouble for path, file in self._files.items() if file.trouble}
        for path in self._paths:
            near = [file for file in self._files.values() if path in (file.path, file.path.parent)]
            if not any(file.is_alive or file.trouble for file in near):
                self.troubles[str(path)] = f"waiting for a log at {path}"

    def _find_files(self) -> None:
        for given in self._paths:
            if (is_folder := os.path.isdir(given)) and given in self._files:  # noqa: PTH112 (it never raises)
                self._files.pop(given).close()
            names = [*USUAL_NAMES, *_threaded_logs(given)] if is_folder else []
            for path in [given / name for name in names] or [given]:
                if path not in self._files:
                    self._files[path] = Followed(path, self._files, self.intake, self._positions.get(str(path), {}))

    def _close_files(self) -> None:
        for file in self._files.values():
            file.close()


def _threaded_logs(folder: Path) -> list[str]:
    return [path.name for path in sorted(folder.glob("eve.*.json")) if THREADED_EVE.fullmatch(path.name)]
