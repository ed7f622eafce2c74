"""report.html: one file with no script, which loads nothing."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from markupsafe import Markup

from netsentinel.incidents.histogram import Histogram
from netsentinel.outputs import summary
from netsentinel.outputs.result import Result
from netsentinel.scoring.panel import Jury
from netsentinel.views.charts import traffic
from netsentinel.views.environment import STATIC, environment

MAX_SHOWN = 100
LOCAL = ("Wrote", "Next")  # lines of the summary that mean nothing to whoever is sent the file


def write_report(path: Path, name: str, result: Result, seen: Mapping[str, tuple[Histogram, Sequence[Jury]]]) -> None:
    """`name` is the input's, and `seen` has each sensor's flows and panels."""
    shown, style = result.incidents[:MAX_SHOWN], (STATIC / "style.css").read_text(encoding="utf-8")
    panels, flows = {(incident.sensor, incident.panel) for incident in shown}, Histogram()
    for own, _ in seen.values():
        flows.merge(own)
    juries = {(sensor, jury.name): jury for sensor, (_, its) in seen.items() for jury in its}
    chart = traffic(flows.times, flows.width, [("plain", flows.sums[0])], "Flows") if flows.sums.size else None
    page = environment().get_template("report.html")
    html = page.render(
        name=Path(name).name or name,  # its folders are nobody else's business
        result=result,
        shown=shown,
        timeline_chart=chart,
        behaviours=Counter(incident.behaviour for incident in result.incidents).most_common(),
        trust={panel: juries[panel].trust() for panel in panels},
        account=[line for line in summary.account(result) if line[0] not in LOCAL],
        warnings=list(summary.warnings(result)),
        style=Markup(style),
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    path.write_text(html, encoding="utf-8")
