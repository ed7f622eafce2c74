"""OpenSearch and Elasticsearch, through `_bulk`. An alert is created under its key, so a repeat adds nothing."""

import json
import re
from collections.abc import Sequence
from typing import Any

from netsentinel.delivery.output import Output, event, key
from netsentinel.delivery.web import Endpoint
from netsentinel.incidents.incident import Incident
from netsentinel.outputs.eve import compact
from netsentinel.settings.outputs import OutputSettings
from netsentinel.support.errors import NetSentinelError

INDEXED = (201, 409)  # now, or on an earlier try
BUSY = (429, 503)


class OpenSearch(Output):
    def __init__(self, settings: OutputSettings) -> None:
        self._endpoint = Endpoint(settings)
        prefix, mark, query = self._endpoint.address.path.partition("?")
        self._path = f"{prefix.rstrip('/')}/{settings.index}/_bulk{mark}{query}"

    def send(self, alerts: Sequence[Incident]) -> dict[str, str]:
        lines = (compact(each) + b"\n" for alert in alerts for each in ({"create": {"_id": key(alert)}}, event(alert)))
        answer = self._endpoint.post(self._path, b"".join(lines), {"Content-Type": "application/x-ndjson"})
        if not answer.is_success:
            raise NetSentinelError(self._endpoint.describe(answer.status))
        try:
            items = [item["create"] for item in json.loads(answer.body)["items"]]
            failed = {
                key(alert): item for alert, item in zip(alerts, items, strict=True) if item["status"] not in INDEXED
            }
            reasons = {id: self._why(item) for id, item in failed.items()}
            is_busy = all(item["status"] in BUSY for item in items)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise NetSentinelError(f"{self._endpoint.address}: its answer is not that of _bulk") from None
        if is_busy:
            raise NetSentinelError(reasons[key(alerts[0])])
        return reasons

    def _why(self, item: dict[str, Any]) -> str:
        kind = error.get("type") if isinstance(error := item.get("error"), dict) else None
        is_plain = re.fullmatch(r"[a-z_]{1,60}_exception", str(kind))
        return self._endpoint.describe(int(item["status"])) + f" ({kind})" * bool(is_plain)
