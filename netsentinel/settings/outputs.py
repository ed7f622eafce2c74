"""The settings of the outputs. No message here repeats a value, since any may be a secret in the wrong place."""

import os
import re
from collections.abc import Callable
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from netsentinel.documents.model import Model, refuse_any
from netsentinel.settings.sensor import Period
from netsentinel.support.errors import NetSentinelError, explaining_os_errors
from netsentinel.support.times import HOUR

SYSLOG, WEB = {"udp": 514, "tcp": 514, "tls": 6514}, {"https": 443, "http": 80}  # schemes, with their usual ports
CERTIFICATES = ("ca", "certificate", "key")
CREDENTIALS = ("user", "password", "token", "api_key")
KINDS = {
    "syslog": ("facility", "framing", *CERTIFICATES),
    "opensearch": ("index", *CREDENTIALS, *CERTIFICATES),
    "webhook": (*CREDENTIALS, *CERTIFICATES),
    "file": ("format",),
    "plugin": ("options",),
}
MAX_SECRET = 1 << 14


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str  # with the query; a webhook's is often its password

    @classmethod
    def parse(cls, url: str, schemes: dict[str, int]) -> Self:
        usage = f"write a URL that begins with {' or '.join(f'{scheme}://' for scheme in schemes)}, in plain ASCII"
        if not re.fullmatch(r"[!-~]+", url):
            raise ValueError(usage)
        try:
            parts = urlsplit(url)
            usual_port = schemes[parts.scheme]
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port or usual_port
        except (ValueError, KeyError):
            raise ValueError(usage) from None
        refuse_any(
            (not host, usage), ("@" in parts.netloc, "take the password out of the URL, and give it as password")
        )
        return cls(parts.scheme, host, port, (parts.path or "/") + f"?{parts.query}" * bool(parts.query))

    @property
    def is_encrypted(self) -> bool:
        return self.scheme in ("tls", "https")

    @property
    def is_loopback(self) -> bool:
        try:
            return self.host == "localhost" or ip_address(self.host).is_loopback
        except ValueError:
            return False

    def __repr__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class Secret(NamedTuple):
    """Where a secret is. It is read when it is needed, and never kept in the settings."""

    key: str  # in the settings
    env: str | None = None
    file: Path | None = None

    def read(self) -> str:
        """A place that does not exist is not named: it may be the secret itself."""
        if self.file and _is_missing(self.file):
            raise NetSentinelError(f"the file that is given for {self.key} does not exist")
        if self.env and self.env not in os.environ:
            raise NetSentinelError(f"the environment variable that is given for {self.key} is not set")
        if self.file:
            with explaining_os_errors(), self.file.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(MAX_SECRET + 1).strip()
        else:
            text = os.environ.get(self.env or "", "").strip()
        if not (0 < len(text) <= MAX_SECRET and text.isprintable() and "\ufffd" not in text):
            place = self.file or f"the environment variable {self.env}"
            raise NetSentinelError(f"{place} should hold a secret, as one line of UTF-8")
        return text


def _is_missing(path: Path) -> bool:
    try:
        path.stat()
    except (OSError, ValueError) as error:
        return not isinstance(error, PermissionError)
    return False


def _secret(given: Any, info: ValidationInfo) -> Secret:
    match given:
        case {"env": str(name), **others} if name.isidentifier() and not others:
            return Secret(str(info.field_name), env=name)
        case {"file": str(path), **others} if path and not others:
            return Secret(str(info.field_name), file=Path(path))
    raise ValueError("a secret does not belong in this file; write {file: PATH} or {env: VARIABLE}")


def _web(given: Any, info: ValidationInfo) -> Address | Secret:
    return _secret(given, info) if isinstance(given, dict) else Address.parse(str(given), WEB)


def _index(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,199}", name):
        raise ValueError("write an index's name in lower-case letters, digits, dots and hyphens")
    return name


Hidden: TypeAlias = Annotated[Secret | None, PlainValidator(_secret)]
Web: TypeAlias = Annotated[Address | Secret | None, PlainValidator(_web)]
Facility: TypeAlias = Literal[
    "user", "daemon", "auth", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"
]


class WithPaths(Model):
    def placed(self, locate: Callable[[Path], Path]) -> Self:
        """With each path made to lead from the settings file."""
        paths: dict[str, Any] = {name: locate(value) for name, value in self if isinstance(value, Path)}
        paths |= {
            name: each._replace(file=locate(each.file)) for name, each in self if isinstance(each, Secret) and each.file
        }
        return self.model_copy(update=paths)


class OutputSettings(WithPaths):
    """One of the first five keys says what kind of output it is."""

    syslog: Annotated[Address | None, PlainValidator(lambda url: Address.parse(str(url), SYSLOG))] = None
    opensearch: Web = None
    webhook: Web = None
    file: Path | None = None
    plugin: str | None = None

    facility: Facility = "local0"
    framing: Literal["counted", "newline"] = "counted"
    index: Annotated[str, AfterValidator(_index)] = "netsentinel-alerts"
    format: Literal["eve", "notice-json"] = "eve"
    options: dict[str, Any] = Field(default_factory=dict, repr=False)

    user: str | None = None
    password: Hidden = None
    token: Hidden = None
    api_key: Hidden = None
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_any((sum(bool(getattr(self, kind)) for kind in KINDS) != 1, f"give one of {', '.join(KINDS)}"))
        misplaced = sorted(self.model_fields_set - {self.kind, *KINDS[self.kind]})
        refuse_any(
            (misplaced, f"{self.kind} does not take {', '.join(misplaced)}"),
            (bool(self.user) != bool(self.password), "give user and password together"),
            (sum(map(bool, (self.password, self.token, self.api_key))) > 1, "give one of password, token and api_key"),
            (self.key and not self.certificate, "a key needs its certificate"),
            (
                any("-----BEGIN" in str(getattr(self, name)) for name in CERTIFICATES),
                "give a PEM file's path, not its text",
            ),
        )
        if isinstance(address := getattr(self, self.kind), Address):
            self._check_privacy(address)
        return self

    def _check_privacy(self, address: Address) -> None:
        if not address.is_encrypted:
            logs_in = self.password or self.token or self.api_key
            refuse_any(
                (self.ca or self.certificate, "certificates need https:// or tls://"),
                (logs_in and not address.is_loopback, "credentials would cross the network in the clear; use https://"),
            )

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind))

    def address(self) -> Address:
        given = getattr(self, self.kind)
        try:
            address = Address.parse(given.read(), WEB) if isinstance(given, Secret) else given
            self._check_privacy(address)
        except ValueError as error:
            raise NetSentinelError(str(error)) from None
        return address


class FlaggedSettings(WithPaths):
    suricata: Path | None = None
    suricata_socket: Path | None = None
    zeek: Path | None = None
    lifetime: Period = HOUR

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse_any(
            (self.suricata_socket and not self.suricata, "give suricata too: the file that its rule loads"),
            (self.zeek and self.zeek == self.suricata, "give Suricata and Zeek a file each"),
        )
        return self
