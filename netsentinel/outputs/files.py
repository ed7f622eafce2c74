"""The files of one analysis."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from netsentinel.compiled import Array
from netsentinel.incidents.histogram import Histogram
from netsentinel.incidents.incident import Incident
from netsentinel.outputs.conn_log import ConnLog
from netsentinel.outputs.eve import write_eve
from netsentinel.outputs.notice_log import write_notices
from netsentinel.outputs.result import Result
from netsentinel.scoring.panel import Jury
from netsentinel.scoring.scorer import Scored
from netsentinel.support.threads import Behind

EVE, NOTICES, CONNECTIONS, SCORES, REPORT = "eve.json", "notice.log", "conn.log", "scores.parquet", "report.html"
NAMES = EVE, NOTICES, CONNECTIONS, SCORES, REPORT


class Files:
    @staticmethod
    def names(connections: bool, scores: bool) -> list[str]:
        return [EVE, NOTICES] + [CONNECTIONS] * connections + [SCORES] * scores + [REPORT]

    def __init__(self, folder: Path, names: list[str], juries: Sequence[Jury]) -> None:
        self._folder, self._juries, self._stack = folder, juries, ExitStack()
        self._flows = Histogram()
        self._conn_log = self._scores = None
        if CONNECTIONS in names:
            self._conn_log = ConnLog(self._stack.enter_context((folder / CONNECTIONS).open("wb")))
        if SCORES in names:
            from netsentinel.outputs.scores import ScoreTable  # brings in Polars

            self._scores = ScoreTable(folder, juries)
        self._behind = self._stack.enter_context(Behind())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def add_connections(self, connections: Array) -> None:
        if self._conn_log:
            self._behind.call(self._conn_log.write, connections)

    def add_scores(self, scored: Scored) -> None:
        self._flows.add(scored.flows["ts"], scored.flows["opens"])
        if self._scores:
            self._behind.call(self._scores.add, scored)

    def finish(self, name: str, result: Result, new_alerts: Sequence[Incident]) -> None:
        """`name` is the input's."""
        from netsentinel.outputs.report import write_report  # brings in Jinja

        write_report(self._folder / REPORT, name, result, self._flows, self._juries)
        self._behind.wait()
        first, last = result.intake.first or 0, result.intake.last or 0
        alerts = sorted(new_alerts, key=lambda alert: (alert.start, alert.id))
        with (self._folder / EVE).open("wb") as file:
            write_eve(file, alerts)
        with (self._folder / NOTICES).open("wb") as file:
            write_notices(file, alerts, first, last)
        if self._conn_log:
            self._conn_log.close(last)
        if self._scores:
            self._scores.write(self._folder / SCORES, result.incidents)
