"""Who may reach the pages. A label can silence a sensor, so this stands before all of them.

The token is the first part of every path. A cookie would also go to every other server on the same host.
"""

import hmac
from collections.abc import Collection, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: WSGIApplication, token: str, hosts: Collection[str]) -> None:
        """`hosts` are as a URL has them, with no port: an SSH tunnel may give it any."""
        self._app, self._token, self._hosts = app, token.encode(), hosts

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        def start_guarded(status: str, headers: list[tuple[str, str]], failure: Any = None) -> Any:
            return start(status, [*(each for each in headers if each[0] not in HEADERS), *HEADERS.items()], failure)

        if refusal := self._refusal(request):
            start_guarded("403 Forbidden", [("Content-Type", "text/plain")])
            return [f"{refusal}. Open the address that `netsentinel review` printed.\n".encode()]
        shift_path_info(request)
        return self._app(request, start_guarded)

    def _refusal(self, request: WSGIEnvironment) -> str | None:
        host = request.get("HTTP_HOST", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in self._hosts:  # another site's name may be made to point here
            return "That is not this server's name"
        if request.get("HTTP_ORIGIN", f"http://{host}") != f"http://{host}":
            return "The request came from another site"
        if request.get("HTTP_SEC_FETCH_SITE", "none") not in ("none", "same-origin"):
            return "The request came from another site"
        token = request.get("PATH_INFO", "")[1:].partition("/")[0]
        return None if hmac.compare_digest(token.encode(), self._token) else "The token is wrong or missing"
