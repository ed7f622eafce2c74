"""TLS, and a network failure in words."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from netsentinel.settings.outputs import Address, OutputSettings
from netsentinel.support.errors import NetSentinelError, explaining_os_errors

TIMEOUT = 10  # seconds of silence


def tls(settings: OutputSettings) -> ssl.SSLContext:
    """The receiver's certificate and name are always verified: against `ca` alone, if that is given."""
    with _loading(settings.ca, "a certificate in PEM"):
        context = ssl.create_default_context(cafile=settings.ca)
    if settings.certificate:
        files = " and ".join(str(path) for path in (settings.certificate, settings.key) if path)
        with _loading(files, "a certificate and its unencrypted key in PEM"):
            context.load_cert_chain(settings.certificate, settings.key, password="")  # never ask at the terminal
    return context


@contextmanager
def _loading(files: object, expected: str) -> Iterator[None]:
    with explaining_os_errors(about=str(files)):
        try:
            yield
        except ssl.SSLError:
            raise NetSentinelError(f"{files}: expected {expected}") from None


@contextmanager
def talking_to(address: Address) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NetSentinelError(f"{address}: {_cause(error)}") from None


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({str(error.reason or 'connection closed').lower().replace('_', ' ')})"
    return "no answer in time" if isinstance(error, TimeoutError) else (error.strerror or "it hung up").lower()
