"""Writing one result file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path`, whole and private, if the block succeeds."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".netsentinel-", dir=path.parent) as folder:
        scratch = Path(folder, "result").absolute()
        yield scratch
        scratch.chmod(0o600)
        scratch.replace(path)
