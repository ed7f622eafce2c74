"""Reading the built-in rule files, and a user's folder on top of them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from netsentinel.documents.document import Document
from netsentinel.documents.mistakes import Mistake, Mistakes, unknown
from netsentinel.documents.validation import validate
from netsentinel.rules.model import Behaviour
from netsentinel.rules.order import seating
from netsentinel.support.errors import NetSentinelError

# A wheel carries the rules inside the package; a checkout has them at its top.
PACKAGED = Path(__file__).parent / "builtin"
BUILTIN = PACKAGED if PACKAGED.is_dir() else Path(__file__).parents[2] / "rules"
SUFFIXES = (".yaml", ".yml")
FIRST_FREE = 100  # lower numbers are left for built-in behaviours to come


class RuleFile(NamedTuple):
    document: Document
    behaviour: Behaviour


def load_rules(folder: Path | None = None) -> list[Behaviour]:
    return [file.behaviour for file in read_rules(folder)]


def read_rules(folder: Path | None = None) -> list[RuleFile]:
    """A behaviour in the folder takes the place of the built-in one of the same name."""
    builtin, own = _read(BUILTIN), [] if folder is None else _read(folder)
    replaced = {file.behaviour.behaviour for file in own}
    kept = [file for file in builtin if file.behaviour.behaviour not in replaced]
    if mistakes := [*_clashes(kept + own), *_unknown_superiors(builtin + own)]:
        raise Mistakes(mistakes)
    files = list({file.behaviour.behaviour: file for file in builtin + own}.values())
    _refuse_circles(files, own)
    return files


def _read(folder: Path) -> list[RuleFile]:
    files, mistakes = [], []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):  # editors leave hidden files about
            try:
                document = Document(path)
                files.append(RuleFile(document, validate(document, Behaviour)))
            except Mistakes as found:
                mistakes += found.mistakes
    if mistakes:
        raise Mistakes(mistakes)
    if not files:
        raise NetSentinelError(f"{folder} has no rule files (*.yaml or *.yml)")
    return files


def _clashes(files: Sequence[RuleFile]) -> Iterator[Mistake]:
    numbers = {file.behaviour.number for file in files}
    free = next(number for number in count(FIRST_FREE) if number not in numbers)
    holders: dict[tuple[str, object], Document] = {}
    for document, each in files:
        claims = [("behaviour", each.behaviour), ("number", each.number), *(("panels", name) for name in each.panels)]
        for key, value in claims:
            if (holder := holders.setdefault((key, value), document)) is not document:
                advice = f"{free} is free" if key == "number" else "choose another name"
                yield document.mistake((key, str(value)), f"{value} is taken by {holder.path}; {advice}")


def _unknown_superiors(files: Sequence[RuleFile]) -> Iterator[Mistake]:
    """A replaced file's names still count: yielding to a panel that is gone does no harm."""
    known = [name for _, each in files for name in (each.behaviour, *each.panels)]
    for document, each in files:
        for name, panel in each.panels.items():
            for index, superior in enumerate(panel.yields_to):
                if superior not in known:
                    text = unknown("name", superior, known)
                    yield document.mistake(("panels", name, "yields_to", index), text)


def _refuse_circles(files: Sequence[RuleFile], own: Iterable[RuleFile]) -> None:
    try:
        seating([file.behaviour for file in files])
    except NetSentinelError as error:
        circle = str(error).partition(": ")[2].split(", ")
        mistakes = [
            document.mistake(("panels", name, "yields_to"), str(error))
            for document, each in own
            for name in each.panels
            if name in circle
        ]
        raise (Mistakes(mistakes) if mistakes else error) from None
