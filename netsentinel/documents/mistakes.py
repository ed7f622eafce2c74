"""What is wrong in a settings or rule file, and where."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from netsentinel.support.errors import NetSentinelError

MAX_SHOWN = 30
MAX_QUOTED = 60


class Mistake(NamedTuple):
    path: Path
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


class Mistakes(NetSentinelError):
    """All that were found, so that one round of editing can mend them."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = sorted(set(mistakes))
        self.lines = [str(mistake) for mistake in self.mistakes[:MAX_SHOWN]]
        if more := self.mistakes[MAX_SHOWN:]:
            self.lines.append(f"and {len(more):,} more")
        super().__init__("\n".join(self.lines))


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text[:MAX_QUOTED]}{"..." * (len(text) > MAX_QUOTED)}"'


def nearest(given: object, choices: Iterable[str]) -> str | None:
    """A slip of the fingers, or else the first choice that has it as a part."""
    word, choices = str(given)[:MAX_QUOTED].lower(), list(choices)
    partly = [choice for choice in choices if len(word) > 2 and word in choice]
    return next(iter(get_close_matches(word, choices, 1, 0.7) + partly), None)


def unknown(noun: str, given: object, choices: Iterable[str]) -> str:
    choices = list(dict.fromkeys(choices))
    meant = nearest(given, choices)
    advice = f"did you mean {meant}?" if meant else f"the {noun}s are {', '.join(choices)}"
    return f"unknown {noun} {quoted(given)}; {advice}"
