"""A POST for each alert, whose body is its EVE event."""

from collections.abc import Sequence

from netsentinel.delivery.output import Output, event, key
from netsentinel.delivery.web import Endpoint
from netsentinel.incidents.incident import Incident
from netsentinel.outputs.eve import compact
from netsentinel.settings.outputs import OutputSettings
from netsentinel.support.errors import NetSentinelError

REFUSALS = (400, 413, 422)  # of this alert, and perhaps of no other


class Webhook(Output):
    batch = 1

    def __init__(self, settings: OutputSettings) -> None:
        self._endpoint = Endpoint(settings)

    def send(self, alerts: Sequence[Incident]) -> dict[str, str]:
        (alert,) = alerts
        headers = {"Content-Type": "application/json", "Idempotency-Key": f'"{key(alert)}"'}
        answer = self._endpoint.post(self._endpoint.address.path, compact(event(alert)), headers, read=False)
        if answer.is_success:
            return {}
        if answer.status in REFUSALS:
            return {key(alert): self._endpoint.describe(answer.status)}
        raise NetSentinelError(self._endpoint.describe(answer.status))
