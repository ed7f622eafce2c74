"""Finding the columns of a Zeek conn log, as Zeek writes it or as another program saved it."""

import re
from dataclasses import dataclass

REQUIRED = (
    "ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "conn_state", "orig_pkts", "resp_pkts",
)  # fmt: skip
OPTIONAL = ("uid", "duration", "history", "orig_ip_bytes", "resp_ip_bytes", "ip_proto")
SEPARATORS = "\t,;| "
MAX_COLUMNS = 1000

# A line that names columns: Zeek's own, or a plain one.
HEADER = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?(?:\"?#fields|.*\bid[._]orig_h\b(?!\"\s*:)).*$")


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
    def missing(self) -> list[str]:
        return [name for name in REQUIRED if name not in self.names]


def is_zeek_log(head: bytes) -> bool:
    return head.startswith(b"#separator") or (b"\0" not in head[:1024] and HEADER.search(head[:8192]) is not None)
