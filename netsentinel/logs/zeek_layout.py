"""Finding the columns of a Zeek conn log, as Zeek writes it or as another program saved it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

REQUIRED = (
    "ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "conn_state", "orig_pkts", "resp_pkts",
)  # fmt: skip
OPTIONAL = ("uid", "duration", "history", "orig_ip_bytes", "resp_ip_bytes", "ip_proto", "local_orig", "local_resp")
ARGUS = (
    "starttime",
    "dur",
    "proto",
    "srcaddr",
    "sport",
    "dstaddr",
    "dport",
    "state",
    "totpkts",
    "totbytes",
    "srcbytes",
)
SEPARATORS = "\t,;| "
MAX_COLUMNS = 1000

# A line that names columns: Zeek's own, or a plain one.
HEADER = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?(?:\"?#fields|.*\bSrcAddr\b|.*\bid[._]orig_h\b(?!\"\s*:)).*$")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]

    @classmethod
    def of(cls, header: bytes) -> "Layout":
        line = header.decode("utf-8-sig", "replace").strip("\r\n").lower()
        separator = max(SEPARATORS, key=lambda candidate: line.count(candidate) * (1 if candidate == " " else 100))
        names = [re.sub("^id_", "id.", name.strip("\"' ")) for name in line.split(separator, MAX_COLUMNS)]
        while names and not names[-1]:
            names.pop()
        return cls(separator, tuple(names[1:] if names[:1] == ["#fields"] else names))

    @property
    def is_argus(self) -> bool:
        return "srcaddr" in self.names

    @property
    def wanted(self) -> tuple[str, ...]:
        return ARGUS if self.is_argus else REQUIRED + OPTIONAL

    @property
    def missing(self) -> list[str]:
        return [name for name in (ARGUS if self.is_argus else REQUIRED) if name not in self.names]


def sections(text: bytes, first: bool) -> Iterator[tuple[bytes, bytes]]:
    """Each header line among these whole lines, with the lines under it. The first has an empty header."""
    marks = [found.end() for mark in (rb"\n#fields", rb"orig_h") for found in re.finditer(mark, text)]
    if text.startswith(b"#fields"):
        marks.append(0)
    if first and (found := HEADER.search(text)):
        marks.append(found.start())
    header, at = b"", 0
    for start in sorted({text.rfind(b"\n", 0, mark) + 1 for mark in marks}):
        line = text[start : text.index(b"\n", start)]
        if line.startswith(b"#fields") or (first and not header) or not Layout.of(line).missing:
            yield header, text[at:start]
            header, at = line, start + len(line)
    yield header, text[at:]


def is_log(head: bytes) -> bool:
    return head.startswith(b"#separator") or (b"\0" not in head[:1024] and HEADER.search(head[:8192]) is not None)
