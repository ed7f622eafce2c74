"""What is wrong with the sensor. Each trouble is logged when it begins and when it ends, not each time it recurs."""

import contextlib
import logging
from collections.abc import Iterator, Mapping

from netsentinel.support.errors import NetSentinelError, explaining_os_errors, printable

log = logging.getLogger("netsentinel")


class Troubles:
    def __init__(self) -> None:
        self._current: dict[str, str] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._current.values()))

    def __contains__(self, about: str) -> bool:
        return about in self._current

    def set(self, about: str, trouble: str | None) -> None:
        """None is no trouble."""
        earlier = self._current.get(about)
        if trouble is None and earlier:
            log.info("Over: %s", self._current.pop(about).partition(";")[0])
        elif trouble and printable(trouble) != earlier:
            self._current[about] = printable(trouble)
            log.warning("Warning: %s", self._current[about])

    def set_all(self, group: str, troubles: Mapping[str, str]) -> None:
        ours = {f"{group}: {about}": trouble for about, trouble in troubles.items()}
        for about in [*ours, *(each for each in list(self._current) if each.startswith(f"{group}: "))]:
            self.set(about, ours.get(about))

    @contextlib.contextmanager
    def surviving(self, about: str, consequence: str) -> Iterator[None]:
        """A failure in the block, such as a full disk, becomes a trouble and stops nothing."""
        try:
            with explaining_os_errors():
                yield
        except NetSentinelError as error:
            self.set(about, f"{error}; {consequence}")
        else:
            self.set(about, None)
