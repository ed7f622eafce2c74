"""A YAML file that knows the line of everything in it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import yaml
from yaml.constructor import ConstructorError

from netsentinel.documents.mistakes import Mistake, Mistakes, quoted
from netsentinel.support.errors import NetSentinelError

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader

Location: TypeAlias = Sequence[str | int]  # keys and indexes, from the top

MAX_SIZE = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 200_000  # with aliases written out; a long text counts as several
VALUE_SIZE = 32
HINTS = {
    "cannot start any token": "indent with spaces, not tabs, and put text that begins with a sign in quotes",
    "mapping values are not allowed": "check the indentation, and put text that has a colon in quotes",
    "expected ',' or": "close the bracket, or put the text in quotes",
    "expected key": "check the indentation",
    "expected alphabetic or numeric": "put text that begins with * or & in quotes",
    " tag": "put text that begins with ! in quotes",
    "maximum nesting": "this is nested too deeply",
    "unhashable key": "put text that begins with { in quotes",
}


class _Loader(SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError):
            problem = f"{quoted(node.value)} is not a valid {node.tag.rpartition(':')[2].replace('timestamp', 'date')}"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None


class Document:
    """Under the top-level key `private` any text may be a secret in the wrong place, so no mistake repeats it."""

    def __init__(self, path: Path, private: str | None = None) -> None:
        self.path, self._private = path, private
        with path.open("rb") as file:
            text = file.read(MAX_SIZE + 1)
        if len(text) > MAX_SIZE:
            raise NetSentinelError(f"{path} is larger than {MAX_SIZE:,} bytes")
        try:
            self._check_size(text)
            loader = _Loader(text)
            self._root = loader.get_single_node()
            self.repeats = list(self._repeated_keys(self._root))  # before merging, which may repeat a key
            self.data = loader.construct_document(self._root) if self._root else None
        except yaml.MarkedYAMLError as error:
            raise Mistakes([self._syntax(error)]) from None
        except yaml.reader.ReaderError as error:
            line = text.count(b"\n", 0, error.position) + 1
            raise Mistakes([Mistake(path, line, "this is not text in UTF-8; save it as that")]) from None

    def mistake(self, location: Location, text: str) -> Mistake:
        """At the deepest part of the location that is in the file."""
        node, line, keys = self._root, 0, []
        for part in location:
            if isinstance(node, yaml.MappingNode):
                if pairs := [pair for pair in node.value if pair[0].value == str(part)]:
                    key, node = pairs[-1]
                    line = key.start_mark.line
                    keys.append(key.value[:40])
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
        if keys[:1] == [self._private]:
            keys = [key for key in keys if re.fullmatch(r"[a-z0-9_-]+", key)]
            text = re.sub(r'(?s)".*"', "(not shown)", text)
        return Mistake(self.path, line + 1, f"{'.'.join(keys)}: {text}" if keys else text)

    def _check_size(self, text: bytes) -> None:
        """Before anything is built: libyaml recurses without a limit, and a few aliases can stand for billions."""
        sizes: dict[str | None, int] = {}
        opened: list[tuple[str | None, int]] = []
        total = 0
        for event in yaml.parse(text, _Loader):
            if isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = 1 + len(event.value) // VALUE_SIZE
                total += sizes[event.anchor]
            elif isinstance(event, yaml.AliasEvent):
                total += sizes.get(event.anchor, 0)
            elif isinstance(event, yaml.CollectionStartEvent):
                sizes[event.anchor] = MAX_VALUES  # while it is open, an alias to it has no end
                opened.append((event.anchor, total))
                total += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = total - before
            if len(opened) > MAX_DEPTH:
                raise self._refusal(event, "this is nested too deeply")
            if total > MAX_VALUES:
                raise self._refusal(event, f"there are more than {MAX_VALUES:,} values, counting each alias in full")

    def _refusal(self, event: Any, text: str) -> Mistakes:
        return Mistakes([Mistake(self.path, event.start_mark.line + 1, text)])

    def _repeated_keys(self, root: yaml.Node | None) -> Iterator[Mistake]:
        """YAML readers keep the last and say nothing."""
        waiting = [root]
        while waiting:
            node = waiting.pop()
            if isinstance(node, yaml.SequenceNode):
                waiting += node.value
            elif isinstance(node, yaml.MappingNode):
                firsts: dict[str, yaml.Node] = {}
                for key, value in node.value:
                    waiting.append(value)
                    if isinstance(key.value, str) and (first := firsts.setdefault(key.value, key)) is not key:
                        text = f"{quoted(key.value)} is already on line {first.start_mark.line + 1}; join the two"
                        yield Mistake(self.path, key.start_mark.line + 1, text)

    def _syntax(self, error: yaml.MarkedYAMLError) -> Mistake:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        text = re.sub(r"(tag|alias|handle) '.*", r"\1", str(error.problem))  # a password may begin with ! or *
        if error.context and error.context_mark:
            text = f"{error.context} from line {error.context_mark.line + 1}, {text}"
        return Mistake(self.path, line, "; ".join([text, *(hint for sign, hint in HINTS.items() if sign in text)]))
