"""Everything that a user names, as one source."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

from netsentinel.capture.reader import CaptureReader
from netsentinel.errors import NetSentinelError, naming
from netsentinel.flows.source import BATCH, Batch, Intake, Source, itemise
from netsentinel.inputs.finding import Found, files_under, is_folder, look_at
from netsentinel.stream import STDIN, Stream

Paths: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]


class Inputs:
    """Files, folders and `-`. Entering it finds them and tells their formats."""

    def __init__(self, paths: Paths, batch_size: int = BATCH, bpf: str | None = None) -> None:
        self.paths = [Path(paths)] if isinstance(paths, str | PathLike) else list(dict.fromkeys(map(Path, paths)))
        if not self.paths:
            raise ValueError("there must be at least one input")
        first = "standard input" if self.paths[0] == STDIN else str(self.paths[0])
        self.name = f"{first} and {len(self.paths) - 1:,} more" if self.paths[1:] else first
        self.files: list[Found] = []
        self.intake = Intake("")
        self._batch_size, self._bpf = batch_size, bpf

    def __enter__(self) -> Self:
        with ExitStack() as self._stack:
            found = list(self._find())
            with naming(self.name):
                self._choose(found)
                self._source = self._open()
            self._stack = self._stack.pop_all()
        self.meters_packets = self._source.meters_packets
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.close()

    def progress(self) -> float:
        return self._source.progress()

    def __iter__(self) -> Generator[Batch, None, None]:
        events = 0
        with naming(self.name), closing(iter(self._source)) as batches:
            for batch in batches:
                events += len(batch.events)
                yield batch
            self._account()
            if not events:
                raise NetSentinelError(f"no flows: {self._why_no_flows()}")

    def _find(self) -> Iterator[Found]:
        errors: list[OSError] = []
        for path in self.paths:
            if not is_folder(path):
                yield look_at(path, self._stack)
                continue
            for file in files_under(path, errors):
                try:
                    yield look_at(file, self._stack)
                except OSError as error:
                    errors.append(error)
        for failure in errors:
            self.intake.skipped_files["unreadable"] += 1
            self.intake.warnings.append(f"{failure.filename}: {str(failure.strerror).lower()}")

    def _choose(self, found: list[Found]) -> None:
        if [file.path for file in found] == self.paths[:1] and found[0].refusal:
            raise NetSentinelError(found[0].refusal)
        for file in found:
            if file.refusal:
                self.intake.skipped_files["of another format" if file.mark.length else "empty"] += 1
                if file.path in self.paths:
                    self.intake.warnings.append(f"{file.path}: {file.refusal}")
        self.files = [file for file in found if not file.refusal]
        if not self.files:
            skipped = itemise(self.intake.skipped_files)
            raise NetSentinelError(f"no captures or logs (files: {skipped})" if skipped else "there are no files")

    def _open(self) -> Source:
        if self._bpf is not None:
            raise NetSentinelError("--filter is for captures, and this is a log")
        if any(file.is_capture for file in self.files):
            if len(self.files) > 1:
                raise NetSentinelError("a capture must be the only input")
            return CaptureReader(
                [self._stack.enter_context(self.files[0].open())], self.files[0].size, self._batch_size
            )
        from netsentinel.logs.reader import LogReader  # brings in Polars, which a capture has no need of

        return LogReader(self._streams(), sum(file.size for file in self.files), self._batch_size)

    def _streams(self) -> Iterator[Stream]:
        for file in self.files:
            with file.open() as stream:
                yield stream

    def _account(self) -> None:
        ours, theirs = self.intake, self._source.intake
        ours.format, ours.cut = theirs.format, theirs.cut
        ours.files = theirs.files or type(ours.files)({theirs.format: len(self.files)})
        ours.skipped_files += theirs.skipped_files
        ours.skipped += theirs.skipped
        ours.noted += theirs.noted
        ours.warnings += theirs.warnings
        if self.meters_packets and theirs.cut:
            ours.warn_of_cut(self.name, theirs.cut)

    def _why_no_flows(self) -> str:
        if self.intake.skipped.total():
            return f"everything was skipped ({itemise(self.intake.skipped)})"
        return self.intake.cut or "there is nothing after the header"
