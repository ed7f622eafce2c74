"""The files that some paths stand for, and what each one holds."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from netsentinel.capture.reader import first_time, is_capture
from netsentinel.flows.source import Intake
from netsentinel.inputs.formats import is_traffic, may_hide_traffic, why_unreadable
from netsentinel.inputs.manifest import STATE_FILE, own_results
from netsentinel.inputs.marks import Mark, digest
from netsentinel.logs.file import is_zeeks
from netsentinel.support.stream import STDIN, Stream

OPENING = 768  # bytes: more than a Zeek header


@dataclass(frozen=True)
class Found:
    path: Path
    size: int
    mark: Mark
    is_packed: bool
    is_capture: bool
    is_zeeks: bool
    is_json: bool
    opening: str  # a digest that copies and concatenations share
    is_damaged: bool  # its compression fails within the head
    first_time: int  # of a capture
    refusal: str | None  # why it cannot be read
    is_alarming: bool  # it cannot be read, and may well hold traffic
    pipe: Stream | None  # which can be opened only once

    @classmethod
    def of(cls, stream: Stream) -> "Found":
        head = stream.head
        refusal = None if is_traffic(head) else why_unreadable(stream)
        return cls(
            path=stream.path,
            size=stream.size,
            mark=Mark.of(head),
            is_packed=stream.is_packed,
            is_capture=is_capture(head),
            is_zeeks=is_zeeks(head),
            is_json=head.startswith(b"{"),
            opening=digest(head[:OPENING]),
            is_damaged=bool(stream.damage),
            first_time=(first_time(head) or 0) if is_capture(head) else 0,
            refusal=refusal,
            is_alarming=bool(refusal) and may_hide_traffic(stream),
            pipe=stream if stream.is_pipe else None,
        )

    def open(self) -> Stream:
        """Logs are rotated while we read others, and this one may since have been replaced."""
        stream = self.pipe or Stream(self.path)
        if Mark.of(stream.head[: self.mark.length]) != self.mark:
            stream.close()
            raise FileNotFoundError(0, "it was replaced during the run", str(self.path))
        return stream

    def head(self) -> bytes:
        if self.pipe:
            return self.pipe.head
        with self.open() as stream:
            return stream.head


def is_folder(path: Path) -> bool:
    return path != STDIN and path.is_dir()


def find(paths: list[Path], pipes: ExitStack, intake: Intake) -> Iterator[Found]:
    """Pipes stay open, in `pipes`. A named file must be readable, and one in a folder need not be."""
    for path in paths:
        if not is_folder(path):
            yield _look_at(path, pipes)
            continue
        for file in _files_under(path, intake):
            try:
                yield _look_at(file, pipes)
            except OSError as error:
                skip_unreadable(error, intake)


def skip_unreadable(error: OSError, intake: Intake) -> None:
    intake.skipped_files["unreadable"] += 1
    intake.warnings.append(f"{error.filename}: {str(error.strerror).lower()}")


def _look_at(path: Path, pipes: ExitStack) -> Found:
    with ExitStack() as stack:
        stream = stack.enter_context(Stream(path))
        if stream.is_pipe:
            pipes.push(stack.pop_all())
        return Found.of(stream)


def _files_under(top: Path, intake: Intake) -> Iterator[Path]:
    """Ordinary files that are not hidden, by name. Links are followed, since ZeekControl's `current` is one."""
    visited = set()
    for folder, folders, names in os.walk(top, onerror=lambda error: skip_unreadable(error, intake), followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        ours = own_results(Path(folder), names)
        intake.skipped_files.update("written by NetSentinel" for _ in ours)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = (name for name in sorted(names) if not name.startswith(".") and not STATE_FILE.fullmatch(name))
        yield from filter(Path.is_file, (Path(folder, name) for name in shown if name not in ours))
