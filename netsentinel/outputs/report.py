"""report.html: one file with no script, which loads nothing."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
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


def write_report(path: Path, name: str, result: Result, flows: Histogram, juries: Sequence[Jury]) -> None:
    """`name` is the input's, and `flows` counts all that it held."""
    shown, style = result.incidents[:MAX_SHOWN], (STATIC / "style.css").read_text(encoding="utf-8")
    panels = {incident.panel for incident in shown}
    chart = traffic(flows.times, flows.width, [("plain", flows.sums[0])], "Flows") if flows.sums.size else None
    page = environment().get_template("report.html")
    html = page.render(
        name=Path(name).name or name,  # its folders are nobody else's business
        result=result,
        shown=shown,
        timeline_chart=chart,
        behaviours=Counter(incident.behaviour for incident in result.incidents).most_common(),
        trust={jury.name: jury.trust() for jury in juries if jury.name in panels},
        account=[line for line in summary.account(result) if line[0] not in LOCAL],
        warnings=list(summary.warnings(result)),
        style=Markup(style),
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    path.write_text(html, encoding="utf-8")
