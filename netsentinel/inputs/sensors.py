"""Inputs from several sensors. Each sensor's are a stream of their own, which no other's are mixed with."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from netsentinel.inputs.source import Inputs, Paths
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.words import counted

NAME = re.compile(r"\w[\w.-]{0,62}", re.ASCII)  # it becomes part of file names, and the host in syslog
UNNAMED = ""
MAX_LISTED = 3


def in_arguments(arguments: Iterable[str], each: bool = False) -> dict[str, list[Path]]:
    """By sensor, from `NAME=PATH` and plain paths. With `each`, a plain path is a sensor that is named after it.

    >>> {name: len(paths) for name, paths in in_arguments(["hq=a", "lab=b", "hq=c"]).items()}
    {'hq': 2, 'lab': 1}
    >>> list(in_arguments(["archive/hq/", "archive/lab.pcap.gz"], each=True))
    ['hq', 'lab']
    """
    sensors: dict[str, list[Path]] = {}
    for argument in arguments:
        name, equals, rest = argument.partition("=")
        if equals and rest and "/" not in name and not os.path.lexists(argument):
            sensors.setdefault(name, []).extend(_expanded(rest))
        elif not each:
            sensors.setdefault(UNNAMED, []).append(Path(argument))
        elif (name := _name_after(Path(argument))) in sensors:
            raise NetSentinelError(f"two sensors would be called {name}; name them yourself, as in NAME={argument}")
        else:
            sensors[name] = [Path(argument)]
    return sensors


def _expanded(text: str) -> list[Path]:
    """A shell leaves `hq=logs/*.gz` as it is."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111, since that raises for an unknown user
    return [path] if os.path.lexists(path) else sorted(map(Path, glob.glob(str(path)))) or [path]  # noqa: PTH207


def _name_after(path: Path) -> str:
    whole = Path(os.path.abspath(path)).name  # noqa: PTH100, since a link keeps its own name
    return whole if path.is_dir() else re.sub(r"(\.[a-z]+)?(\.gz|\.zst)?$", "", whole)


def check_names(sensors: Mapping[str, Paths]) -> None:
    if not sensors:
        raise ValueError("there must be at least one input")
    if UNNAMED in sensors and len(sensors) > 1:
        raise NetSentinelError("some inputs have a sensor's name and some have none; write each as NAME=PATH")
    for name in sensors:
        if name and not NAME.fullmatch(name):
            raise NetSentinelError(
                f"{name} cannot be a sensor's name; write NAME=PATH, with up to 63 letters, digits, dots and hyphens"
            )
    if len({name.lower() for name in sensors}) < len(sensors):
        raise NetSentinelError("two sensors' names differ only in case, and would share their files on some systems")


class Sensors(dict[str, Inputs]):
    """In order of name. Entering it enters them all, and it then speaks for them as `Inputs` does for its files."""

    def __init__(
        self, paths: Mapping[str, Paths], batch_size: int, bpf: str | None, resume: dict[str, Any] | None = None
    ) -> None:
        super().__init__({name: Inputs(paths[name], batch_size, bpf, resume) for name in sorted(paths)})
        first = next(iter(self.values()))
        self.in_series, self.read_earlier, self.begun_from = first.in_series, first.read_earlier, first.begun_from
        self.paths = [path for inputs in self.values() for path in inputs.paths]
        names = counted(len(self), "sensor") if len(self) > MAX_LISTED else ", ".join(self)
        self.name = first.name if len(self) == 1 else names

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.files = [file for inputs in self.values() for file in stack.enter_context(inputs).files]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def afresh(self) -> "Sensors":
        """The same inputs, to be read from their beginning."""
        first = next(iter(self.values()))
        return Sensors({name: inputs.paths for name, inputs in self.items()}, first.batch_size, first.bpf)

    def refuse_pipes(self, why: str) -> None:
        if any(file.pipe for file in self.files):
            raise NetSentinelError(f"{why}; save it to a file first")
