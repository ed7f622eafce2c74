"""Finding the files that a log has been rotated into."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

DATE = re.compile(r"\d{4}-\d\d-\d\d")  # ZeekControl archives into such folders, beside `current`


def rotated(path: Path, since: int, inode: int, archived: bool) -> dict[Path, bool]:
    """Those written since a time in nanoseconds, oldest first; and as a doubtful one, any other with this inode.

    They are named like eve.json.1, eve.json-20270104.gz, eve-2027-01-04.json or conn.10:00:00-11:00:00.log.gz.
    """
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    names = re.compile(rf"{stem}({suffix}[.-].+|(\.|-|__)\d.*{suffix}(\.gz|\.zst)?)")
    found = []
    for folder in [path.parent, *(_archives(path.absolute().parent.parent, since) if archived else ())]:
        for entry in _entries(folder):
            with contextlib.suppress(OSError):
                sure = bool(names.fullmatch(entry.name)) and entry.stat().st_mtime_ns >= since
                if (sure or entry.inode() == inode) and entry.name != path.name and entry.is_file():
                    found.append((entry.stat().st_mtime_ns, entry.path, sure))
    return {Path(name): sure for _, name, sure in sorted(found)}


def _archives(top: Path, since: int) -> Iterator[Path]:
    for entry in _entries(top):
        with contextlib.suppress(OSError):
            if DATE.fullmatch(entry.name) and entry.stat().st_mtime_ns >= since:
                yield Path(entry.path)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
