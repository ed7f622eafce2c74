"""A file of JSON lines for another program to follow. It is opened for each write, so it may be renamed at any time."""

import os
from collections.abc import Sequence
from pathlib import Path

from netsentinel.delivery.output import Output, event
from netsentinel.incidents.incident import Incident
from netsentinel.outputs.eve import compact
from netsentinel.outputs.notice_log import as_json
from netsentinel.settings.outputs import OutputSettings
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.permissions import shared_mode

FORMATS = {"eve": (event, b'"signature":"NetSentinel '), "notice-json": (as_json, b'"note":"NetSentinel::')}
MAX_LINE = 1 << 20


class File(Output):
    def __init__(self, settings: OutputSettings) -> None:
        self._path = Path(str(settings.file))
        self._spell, self._mark = FORMATS[settings.format]
        with explaining_os_errors():
            self._mode = shared_mode(self._path)

    def send(self, alerts: Sequence[Incident]) -> dict[str, str]:
        lines = memoryview(b"".join(compact(self._spell(alert)) + b"\n" for alert in alerts))
        with explaining_os_errors(about=self._path), open(self._path, "a+b", buffering=0, opener=self._open) as file:
            if size := file.tell():
                file.seek(0)
                if self._mark not in file.readline(MAX_LINE):
                    raise NetSentinelError(f"{self._path} holds something else; choose another file")
                file.seek(size - 1)
                file.write(b"" if file.read(1) == b"\n" else b"\n")  # a crash may have left half a line
            try:
                while lines:
                    lines = lines[file.write(lines) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        return {}

    def _open(self, path: str, flags: int) -> int:
        return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), self._mode)
