"""The application, and the socket that it is served on."""

import logging
import secrets
import socket
from ipaddress import ip_address
from pathlib import Path
from typing import Self

from flask import Flask, url_for
from waitress.server import create_server

from netsentinel.review.context import STATE, TEMPLATES, close_store
from netsentinel.review.guard import Guard
from netsentinel.review.pages import pages
from netsentinel.review.verdicts import verdicts
from netsentinel.store import Store
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.views.environment import STATIC, environment

LOOPBACK = ("127.0.0.1", "[::1]", "localhost")
MAX_BODY = 1 << 16


def application(state: Path) -> Flask:
    """Unguarded."""
    with Store(state) as store:
        store.panels.trust()  # so that the first page does not wait for imports
        folder = store.folder.absolute()
    app = Flask(__name__, static_folder=STATIC)
    app.config |= {STATE: folder, TEMPLATES: environment(url_for)}
    app.register_blueprint(pages)
    app.register_blueprint(verdicts)
    app.teardown_appcontext(close_store)
    return app


class Server:
    def __init__(self, state: Path, host: str = LOOPBACK[0], port: int = 0) -> None:
        """Port 0 is any that is free."""
        if not (host.isascii() and host.isprintable()):
            raise NetSentinelError(f"{host} is not an address or a host name")
        host = host.strip("[]")  # as a URL has IPv6
        app, token = application(state), secrets.token_urlsafe(24)
        with explaining_os_errors(about=f"{host} port {port}"):
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        address, port = listener.getsockname()[:2]
        name = socket.gethostname() if ip_address(address).is_unspecified else f"[{host}]" if ":" in host else host
        self.url, self.is_local = f"http://{name}:{port}/{token}/", ip_address(address).is_loopback
        guarded = Guard(app, token, (name.lower(), *LOOPBACK))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # that a request waited its turn is no news
        self._server = create_server(guarded, sockets=[listener], ident="NetSentinel", max_request_body_size=MAX_BODY)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()

    def run(self) -> None:
        """Until it is interrupted."""
        self._server.run()
