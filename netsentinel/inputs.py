"""Telling an input's format from its content."""

from netsentinel.capture.reader import CaptureReader, is_capture
from netsentinel.errors import NetSentinelError
from netsentinel.flows.source import BATCH, Source
from netsentinel.logs.zeek_layout import is_zeek_log
from netsentinel.stream import Stream

# How other things that people try begin.
OTHERS = {
    b"{": "JSON",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "gzip inside gzip",
    b"\xff\xfe": "UTF-16 text",
    b"\xfe\xff": "UTF-16 text",
}


def is_traffic(head: bytes) -> bool:
    return is_capture(head) or is_zeek_log(head)


def open_source(stream: Stream, batch_size: int = BATCH) -> Source:
    if is_capture(stream.head):
        return CaptureReader(stream, batch_size)
    if not stream.head:
        raise NetSentinelError(stream.damage or "the file is empty")
    other = next((name for start, name in OTHERS.items() if stream.head.startswith(start)), None)
    if not other and is_zeek_log(stream.head):
        from netsentinel.logs.reader import ZeekReader  # brings in Polars, which a capture has no need of

        return ZeekReader(stream, batch_size)
    found = f"this looks like {other}" if other else stream.damage or "unknown format"
    raise NetSentinelError(f"{found}; NetSentinel reads pcap, pcapng and Zeek TSV conn logs, plain or gzip")
