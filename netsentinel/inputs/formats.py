"""Telling an input's format from its content."""

import re

from netsentinel.capture.reader import CaptureReader, is_capture
from netsentinel.flows.source import BATCH, Source
from netsentinel.logs.file import LogFile, is_log, is_zeeks
from netsentinel.logs.reader import LogReader
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import Stream

READABLE = "NetSentinel reads pcap, pcapng, Zeek logs, Suricata EVE and Argus CSV, plain or as gzip or zstd"

# How other things that people try begin.
WRAPPERS = {
    rb"BZh": "bzip2",
    rb"\xfd7zXZ": "xz",
    rb"\x04\x22\x4d\x18": "lz4",
    rb"PK\x03\x04": "a zip archive",
    rb"(?s).{257}ustar": "a tar archive",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "a file that was compressed twice",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text",
}
SPOILT_LOGS = {
    rb"\d{9,10}\.\d+\t": "Zeek rows without their header (zeek-cut -c keeps it)",
    rb"\0{256}": "a file with a hole at its start, as copytruncate can leave (tr -d '\\0' removes it)",
    rb'[^{\n]+: \{"timestamp":': "EVE with a syslog prefix (grep -o '{.*' removes it)",
}
HINTS = {rb"\s*[\[{]": "JSON, but not one Zeek or EVE record to a line (jq -c writes that)"}


def _first_match(head: bytes, names: dict[bytes, str]) -> str | None:
    return next((name for start, name in names.items() if re.match(start, head)), None)


def is_traffic(head: bytes) -> bool:
    return is_capture(head) or (not _first_match(head, WRAPPERS) and is_log(head))


def may_hide_traffic(stream: Stream) -> bool:
    return bool(stream.damage or _first_match(stream.head, WRAPPERS | SPOILT_LOGS))


def why_unreadable(stream: Stream) -> str:
    if not stream.head:
        return stream.damage or "the file is empty"
    other = _first_match(stream.head, WRAPPERS | SPOILT_LOGS | HINTS)
    return f"{f'this looks like {other}' if other else stream.damage or 'unknown format'}; {READABLE}"


def open_source(stream: Stream, batch_size: int = BATCH) -> Source:
    """The flows of one file."""
    if is_capture(stream.head):
        return CaptureReader([stream], stream.size, batch_size)
    if not is_traffic(stream.head):
        raise NetSentinelError(why_unreadable(stream))
    return LogReader([LogFile(stream)], stream.size, batch_size, mixed=not is_zeeks(stream.head))
