"""The files that some paths stand for, and what each one holds."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from netsentinel.capture.reader import is_capture
from netsentinel.inputs.formats import is_traffic, why_unreadable
from netsentinel.inputs.marks import Mark
from netsentinel.stream import STDIN, Stream


@dataclass(frozen=True)
class Found:
    path: Path
    size: int
    mark: Mark
    is_capture: bool
    refusal: str | None  # why it cannot be read
    pipe: Stream | None  # which can be opened only once

    def open(self) -> Stream:
        return self.pipe or Stream(self.path)

    def head(self) -> bytes:
        if self.pipe:
            return self.pipe.head
        with self.open() as stream:
            return stream.head


def is_folder(path: Path) -> bool:
    return path != STDIN and path.is_dir()


def look_at(path: Path, pipes: ExitStack) -> Found:
    """A pipe stays open, in `pipes`."""
    with ExitStack() as stack:
        stream = stack.enter_context(Stream(path))
        if stream.is_pipe:
            pipes.push(stack.pop_all())
        refusal = None if is_traffic(stream.head) else why_unreadable(stream)
        pipe = stream if stream.is_pipe else None
        return Found(path, stream.size, Mark.of(stream.head), is_capture(stream.head), refusal, pipe)


def files_under(top: Path, errors: list[OSError]) -> Iterator[Path]:
    """Ordinary files that are not hidden, by name. Links are followed, since ZeekControl's `current` is one."""
    visited = set()
    for folder, folders, names in os.walk(top, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)
