"""A POST to the address in the settings and to no other: `http.client` follows no redirect and uses no proxy."""

import base64
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection, responses
from typing import NamedTuple

from netsentinel.delivery import network
from netsentinel.settings.outputs import OutputSettings
from netsentinel.support.errors import NetSentinelError

MAX_ANSWER, MAX_TIME = 1 << 22, 60  # bytes and seconds


class Answer(NamedTuple):
    status: int
    body: bytes

    @property
    def is_success(self) -> bool:
        return self.status // 100 == 2


class Endpoint:
    def __init__(self, settings: OutputSettings) -> None:
        self.address = settings.address()
        self._tls = network.tls(settings) if self.address.is_encrypted else None
        self._headers = {"User-Agent": b"NetSentinel"} | _authorization(settings)

    def post(self, path: str, body: bytes, headers: dict[str, str], read: bool = True) -> Answer:
        _, host, port, _ = self.address
        if self._tls:
            link: HTTPConnection = HTTPSConnection(host, port, timeout=network.TIMEOUT, context=self._tls)
        else:
            link = HTTPConnection(host, port, timeout=network.TIMEOUT)
        try:
            with network.talking_to(self.address), closing(link):
                link.request("POST", path, body, {**self._headers, **headers})
                with _cut_short(link.sock), link.getresponse() as response:
                    return Answer(response.status, response.read(MAX_ANSWER) if read else b"")
        except HTTPException:
            raise NetSentinelError(f"{self.address}: its answer is not whole HTTP") from None

    def describe(self, status: int) -> str:
        advice = ", and redirects are not followed" if status // 100 == 3 else ""
        return f"{self.address} answered {status} {responses.get(status, '')}".strip() + advice


@contextmanager
def _cut_short(link: socket.socket) -> Iterator[None]:
    """An answer that trickles in never times out by itself."""

    def cut() -> None:
        with suppress(OSError):
            socket.socket.shutdown(link, socket.SHUT_RDWR)  # beneath any TLS

    timer = threading.Timer(MAX_TIME, cut)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _authorization(settings: OutputSettings) -> dict[str, bytes]:
    if settings.password:
        return {"Authorization": b"Basic " + base64.b64encode(f"{settings.user}:{settings.password.read()}".encode())}
    if secret := settings.token or settings.api_key:
        return {"Authorization": f"{'Bearer' if settings.token else 'ApiKey'} {secret.read()}".encode()}
    return {}
