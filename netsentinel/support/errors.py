"""The one exception that is meant for users, and making outside text safe to show them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class NetSentinelError(Exception):
    """A failure whose message names the cause in one line."""


def printable(text: str) -> str:
    """Text that cannot steer a terminal, or break a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Say which file a failure is about."""
    try:
        yield
    except NetSentinelError as error:
        raise NetSentinelError(f"{path}: {error}") from None


@contextmanager
def explaining_os_errors(about: Path | str | None = None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough
    except OSError as error:
        path = about or error.filename
        cause = str(error.strerror or error).lower()
        raise NetSentinelError(f"{path}: {cause}" if path else cause) from error
