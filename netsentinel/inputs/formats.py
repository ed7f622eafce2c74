"""Telling an input's format from its content."""

from netsentinel.capture.reader import CaptureReader, is_capture
from netsentinel.errors import NetSentinelError
from netsentinel.flows.source import BATCH, Source
from netsentinel.logs.zeek_layout import is_log
from netsentinel.stream import Stream

READABLE = "NetSentinel reads pcap, pcapng, Zeek TSV and Argus CSV, plain or as gzip or zstd"

# How other things that people try begin.
OTHERS = {
    b"{": "JSON",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip inside another compression",
    b"\x28\xb5\x2f\xfd": "zstd inside another compression",
    b"\xff\xfe": "UTF-16 text",
    b"\xfe\xff": "UTF-16 text",
}


def _other(head: bytes) -> str | None:
    return next((name for start, name in OTHERS.items() if head.startswith(start)), None)


def is_traffic(head: bytes) -> bool:
    return is_capture(head) or (not _other(head) and is_log(head))


def why_unreadable(stream: Stream) -> str:
    if not stream.head:
        return stream.damage or "the file is empty"
    other = _other(stream.head)
    return f"{f'this looks like {other}' if other else stream.damage or 'unknown format'}; {READABLE}"


def open_source(stream: Stream, batch_size: int = BATCH) -> Source:
    """The flows of one file."""
    if is_capture(stream.head):
        return CaptureReader([stream], stream.size, batch_size)
    if not is_traffic(stream.head):
        raise NetSentinelError(why_unreadable(stream))
    from netsentinel.logs.reader import LogReader  # brings in Polars, which a capture has no need of

    return LogReader([stream], stream.size, batch_size)
