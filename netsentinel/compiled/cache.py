"""Where compiled kernels are kept between runs."""

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parents[1]


def source_digest(package: Path = PACKAGE) -> str:
    """Changes with any source file. numba itself watches only a kernel's own file, not its callees'."""
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for path in sorted(package.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def cache_folder() -> Path | None:
    """A writable folder outside the install, or None if there is none."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    home = Path(chosen, "netsentinel") if chosen else platformdirs.user_cache_path("netsentinel")
    fallback = Path(tempfile.gettempdir(), f"netsentinel-cache-{_user_id()}")
    for root in (home, fallback):
        with contextlib.suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_private(root):
                folder = root / source_digest()
                folder.mkdir(exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folder
    return None


def _user_id() -> int:
    return os.getuid() if os.name == "posix" else 0


def _is_private(folder: Path) -> bool:
    """Entries are pickles, so whoever can write them can run code as us."""
    status = folder.lstat()
    return os.name != "posix" or (status.st_uid == _user_id() and not folder.stat().st_mode & 0o022)
