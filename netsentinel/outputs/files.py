"""The files of one analysis. Of those with a row for each flow, every sensor has its own."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from netsentinel.compiled import Array
from netsentinel.incidents.histogram import Histogram
from netsentinel.incidents.incident import Incident
from netsentinel.inputs.sensors import NAME
from netsentinel.outputs.conn_log import ConnLog
from netsentinel.outputs.eve import write_eve
from netsentinel.outputs.notice_log import write_notices
from netsentinel.outputs.result import Result
from netsentinel.scoring.panel import Jury
from netsentinel.support.threads import Behind

EVE, NOTICES, CONNECTIONS, SCORES, REPORT = "eve.json", "notice.log", "conn.log", "scores.parquet", "report.html"
NAMES = EVE, NOTICES, CONNECTIONS, SCORES, REPORT
OF_A_SENSOR = re.compile(rf"conn\.{NAME.pattern}\.log|scores\.{NAME.pattern}\.parquet")


class FlowFiles:
    """One sensor's. Either path may be None."""

    def __init__(self, connections: Path | None, scores: Path | None) -> None:
        self._stack = ExitStack()
        self._conn_log = ConnLog(self._stack.enter_context(connections.open("wb"))) if connections else None
        self._scores = None
        if scores:
            from netsentinel.outputs.scores import ScoreTable  # brings in Polars

            parts = self._stack.enter_context(tempfile.TemporaryDirectory(dir=scores.parent))
            self._scores, self._scores_path = ScoreTable(Path(parts)), scores
        self._behind = self._stack.enter_context(Behind())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def add(self, connections: Array | None, scores: tuple[Array, dict[str, Array]] | None) -> None:
        if self._conn_log and connections is not None:
            self._behind.call(self._conn_log.write, connections)
        if self._scores and scores:
            self._behind.call(self._scores.add, scores)

    def finish(self, result: Result) -> None:
        self._behind.wait()
        if self._conn_log:
            self._conn_log.close(result.intake.last or 0)
        if self._scores:
            self._scores.write(self._scores_path, result.incidents)


class Files:
    """`metered` says of each sensor whether its input is packets. Without a folder, nothing is written."""

    @staticmethod
    def names(metered: Mapping[str, bool], scores: bool) -> list[str]:
        by_kind = zip(*(_names_for(sensor, metered, scores) for sensor in metered), strict=True)
        return [EVE, NOTICES, *(name for names in by_kind for name in names if name), REPORT]

    def __init__(self, folder: Path | None = None, metered: Mapping[str, bool] = {}, scores: bool = False) -> None:
        self._folder, self._metered, self._scores = folder, metered, scores

    def of(self, sensor: str) -> FlowFiles:
        if not (folder := self._folder):
            return FlowFiles(None, None)
        return FlowFiles(*(folder / name if name else None for name in _names_for(sensor, self._metered, self._scores)))

    def finish(
        self,
        name: str,
        result: Result,
        new_alerts: Sequence[Incident],
        seen: Mapping[str, tuple[Histogram, Sequence[Jury]]],
    ) -> None:
        """`name` is the input's, and `seen` has each sensor's flows and panels."""
        if not self._folder:
            return
        from netsentinel.outputs.report import write_report  # brings in Jinja

        write_report(self._folder / REPORT, name, result, seen)
        alerts = sorted(new_alerts, key=lambda alert: (alert.start, alert.id))
        with (self._folder / EVE).open("wb") as file:
            write_eve(file, alerts)
        with (self._folder / NOTICES).open("wb") as file:
            write_notices(file, alerts, result.intake.first or 0, result.intake.last or 0)


def _names_for(sensor: str, metered: Mapping[str, bool], scores: bool) -> tuple[str | None, str | None]:
    """Among several, conn.log becomes conn.hq.log."""
    dot = f".{sensor}." if len(metered) > 1 else "."
    return CONNECTIONS.replace(".", dot) if metered[sensor] else None, SCORES.replace(".", dot) if scores else None
