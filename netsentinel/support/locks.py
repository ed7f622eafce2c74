"""One daemon to a folder."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from netsentinel.support.errors import NetSentinelError


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """The kernel lets go when the holder ends, however it ends, so a lock is never stale."""
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NetSentinelError(
                f"another NetSentinel is running in {path.parent}; stop it, or give this one a folder of its own"
            ) from None
        yield
