"""Writing one file whole, and never over somebody else's."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from netsentinel.support.errors import NetSentinelError


def holds_earlier_result(path: Path, is_ours: Callable[[Path], bool]) -> bool:
    """False if the name is free or the file is empty. What we did not write is refused."""
    if path.is_symlink() or path.is_dir():  # such as /dev/stdout, which must not be replaced
        raise NetSentinelError(f"{path} is a {'folder' if path.is_dir() else 'link'}; give -o the name of a file")
    if not os.path.lexists(path) or (path.is_file() and not path.stat().st_size):
        return False
    if not (path.is_file() and is_ours(path)):
        raise NetSentinelError(f"{path} was not written by NetSentinel; choose another name")
    return True


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """A scratch path that becomes `path` if the block succeeds."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".netsentinel-", dir=path.parent) as folder:
        scratch = Path(folder, "result").absolute()
        yield scratch
        scratch.chmod(mode)
        scratch.replace(path)
