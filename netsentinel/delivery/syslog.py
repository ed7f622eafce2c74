"""RFC 5424 over UDP, TCP or TLS. The message is the EVE event, in ASCII, so no text from traffic can end a frame."""

import re
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress

from netsentinel.delivery import network
from netsentinel.delivery.output import Output, event
from netsentinel.incidents.incident import Incident
from netsentinel.outputs.eve import compact
from netsentinel.settings.outputs import OutputSettings
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import iso

FACILITIES = {"user": 1, "daemon": 3, "auth": 4} | {f"local{number}": 16 + number for number in range(8)}
MAX_MESSAGE = 8000  # bytes; rsyslog cuts at 8,096, which would leave broken JSON
WORDY = ("netsentinel_names", "netsentinel_votes", "netsentinel_summary")
ROUND_TRIP = 0.2  # seconds in which a refusal comes back


def message(alert: Incident, facility: str) -> bytes:
    """Severities 1 to 4 become critical, error, warning and notice."""
    whole = event(alert)
    priority = 8 * FACILITIES[facility] + 1 + alert.definition.severity
    time, host = iso(alert.start), re.sub(r"[^!-~]", "", whole["host"])
    header = f"<{priority}>1 {time} {host[:255] or '-'} netsentinel - alert - ".encode()
    for name in WORDY:
        if len(header + compact(whole)) > MAX_MESSAGE:
            whole["alert"]["metadata"].pop(name, None)
    return header + compact(whole)


class Syslog(Output):
    def __init__(self, settings: OutputSettings) -> None:
        self._settings, self._address = settings, settings.address()
        self._tls = network.tls(settings) if self._address.is_encrypted else None
        if self._address.scheme == "udp":
            self.batch = 16  # so many fit a receiver's usual buffer

    def send(self, alerts: Sequence[Incident]) -> dict[str, str]:
        messages = [message(alert, self._settings.facility) for alert in alerts]
        with network.talking_to(self._address):
            if self._address.scheme == "udp":
                self._send_datagrams(messages)
            elif self._settings.framing == "counted":
                self._send_stream(b"".join(b"%d %b" % (len(each), each) for each in messages))
            else:
                self._send_stream(b"".join(each + b"\n" for each in messages))
        return {}

    def _send_datagrams(self, messages: list[bytes]) -> None:
        """A closed port is noticed, and is a reason to try the host's next address. Any other loss is not."""
        places = socket.getaddrinfo(self._address.host, self._address.port, type=socket.SOCK_DGRAM)
        while places:
            family, kind, _, _, place = places.pop(0)
            try:
                with socket.socket(family, kind) as link:
                    link.connect(place)
                    for each in messages:
                        link.send(each)
                    _is_silent(link)
                    return
            except OSError:
                if not places:
                    raise

    def _send_stream(self, frames: bytes) -> None:
        """Syslog has no receipts. But a receiver that closes in good order, after we do, has read everything."""
        link = socket.create_connection((self._address.host, self._address.port), network.TIMEOUT)
        with self._tls.wrap_socket(link, server_hostname=self._address.host) if self._tls else link as link:
            link.sendall(frames)
            if not _is_silent(link):
                raise NetSentinelError(f"{self._address}: it hung up or answered, which a syslog receiver does not")
            link.settimeout(network.TIMEOUT)
            if isinstance(link, ssl.SSLSocket):
                with suppress(ssl.SSLEOFError):  # many close without TLS's own farewell
                    link.unwrap()
            else:
                link.shutdown(socket.SHUT_WR)
                link.recv(1)


def _is_silent(link: socket.socket) -> bool:
    """Wait for a refusal. One that comes as an error is raised."""
    link.settimeout(ROUND_TRIP)
    try:
        link.recv(1)
    except TimeoutError:
        return True
    return False
