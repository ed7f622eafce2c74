"""The outputs, by the key that names each in the settings."""

from collections.abc import Callable

from netsentinel.delivery.file import File
from netsentinel.delivery.opensearch import OpenSearch
from netsentinel.delivery.output import Output
from netsentinel.delivery.plugin import Plugin
from netsentinel.delivery.syslog import Syslog
from netsentinel.delivery.webhook import Webhook
from netsentinel.settings.outputs import OutputSettings

OUTPUTS: dict[str, Callable[[OutputSettings], Output]] = {
    "syslog": Syslog,
    "opensearch": OpenSearch,
    "webhook": Webhook,
    "file": File,
    "plugin": Plugin,
}


def make_output(settings: OutputSettings) -> Output:
    return OUTPUTS[settings.kind](settings)
