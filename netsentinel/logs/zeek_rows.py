"""The rows of a Zeek conn log as connections."""

import re
import socket
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from netsentinel.compiled import Array
from netsentinel.flows.records import (
    CONNECTION,
    DAY,
    END_OF_TIME,
    ICMP,
    ICMPV6,
    MAX_UID,
    ORIG,
    RESP,
    SECOND,
    TCP,
    UDP,
    Locality,
    State,
    letter_bits,
)
from netsentinel.logs.argus_rows import as_conn
from netsentinel.logs.zeek_layout import Layout

MAX_COUNT = 2**48
MAX_DURATION = 3650 * DAY
UNSET = ["-", "(empty)", ""]
PROTOCOLS = {"tcp": TCP, "udp": UDP, "icmp": ICMP, "unknown_transport": 255}
QUOTED = re.compile(rb'"[^"\n]*"')
IPV4_MAPPED = bytes(10) + b"\xff\xff"


class Rows(NamedTuple):
    connections: Array
    uids: Array
    locality: Array


def parse(text: bytes, layout: Layout, skipped: Counter[str]) -> Rows:
    """The good rows among these whole lines. The others are counted by their first fault."""
    fields = _split(text, layout)
    if layout.is_argus:
        fields = as_conn(fields)
    values = fields.select("whole", **_values(fields))
    fault = pl.coalesce(
        pl.when(~pl.col("whole")).then(pl.lit("wrong number of fields")),
        *(pl.when(pl.col(name).is_null()).then(pl.lit(f"bad {name}")) for name in values.columns),
    )
    faults = values.select(fault).to_series()
    skipped.update(dict(faults.drop_nulls().value_counts().iter_rows()))
    return _to_rows(values.filter(faults.is_null()))


def _split(text: bytes, layout: Layout) -> pl.DataFrame:
    """The wanted columns as text, and whether each line had just the fields that the header promised."""
    if layout.separator != "\t" and b'"' in text:  # as in "ssl,http", which is no field that we read
        text = QUOTED.sub(lambda quoted: quoted[0].replace(layout.separator.encode(), b"+"), text)
    places = [f"field{place}" for place in range(len(layout.names) + 1)]
    table = pl.read_csv(
        layout.separator.join(places).encode() + b"\n" + text,
        separator=layout.separator,
        infer_schema=False,
        comment_prefix="#",
        quote_char=None,  # Zeek quotes nothing, and one stray quote must not swallow the rows after it
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
    ).filter(pl.any_horizontal(pl.first().str.strip_chars() != "", pl.col(places[1:]).is_not_null()))
    wanted = {
        name: pl.col(places[layout.names.index(name)]).str.strip_chars('" ')
        if name in layout.names
        else pl.lit(None, pl.String)
        for name in layout.wanted
    }
    return table.select(whole=pl.col(places[-1]).is_null() & _reaches_the_end(layout, places), **wanted)


def _reaches_the_end(layout: Layout, places: list[str]) -> pl.Expr:
    """A torn line may end inside a number, so the field after the last one that we read must be there too."""
    last_read = max(layout.names.index(name) for name in layout.wanted if name in layout.names)
    if layout.is_argus:  # whose last columns are often empty
        return pl.col(places[last_read]).is_not_null()
    return pl.any_horizontal(pl.col(places[min(last_read + 1, len(layout.names) - 1) :]).is_not_null()) | (
        pl.col(places[last_read]).is_in(UNSET).fill_null(False)
    )


def _values(fields: pl.DataFrame) -> dict[str, pl.Expr]:
    """Each column converted. A null is a fault."""
    states = {state.name: state.value for state in State}
    values = {
        "ts": _within(pl.coalesce(_microseconds("ts"), _date("ts", fields)), END_OF_TIME),
        "uid": _or_unset("uid", pl.when(pl.col("uid").str.len_bytes() <= MAX_UID).then("uid"), ""),
        "proto": pl.col("proto").str.to_lowercase().replace_strict(PROTOCOLS, default=None),
        "ip_proto": _or_unset("ip_proto", _count("ip_proto", 255), -1),
        "duration": _or_unset("duration", _within(_microseconds("duration").clip(0), MAX_DURATION), 0),
        "conn_state": pl.col("conn_state").str.to_uppercase().replace_strict(states, default=None),
        "history": _or_unset("history", _letters(fields["history"]), 0),
    }
    for side in ("orig", "resp"):
        flags = {"T": 1, "TRUE": 1, "F": 0, "FALSE": 0}
        values[f"local_{side}"] = pl.col(f"local_{side}").str.to_uppercase().replace_strict(flags, default=-1)
        values[f"id.{side}_h"] = _addresses(fields[f"id.{side}_h"])
        values[f"id.{side}_p"] = _count(f"id.{side}_p", 65_535)
        for name in (f"{side}_pkts", f"{side}_ip_bytes"):
            values[name] = _or_unset(name, _count(name, MAX_COUNT), 0)
    return values


def _or_unset(name: str, value: pl.Expr, default: object) -> pl.Expr:
    return pl.when(pl.col(name).is_in(UNSET).fill_null(True)).then(pl.lit(default)).otherwise(value)


def _within(value: pl.Expr, most: int) -> pl.Expr:
    return pl.when(value.is_between(0, most)).then(value)


def _count(name: str, most: int) -> pl.Expr:
    return _within(pl.col(name).str.strip_suffix(".0").cast(pl.Int64, strict=False), most)


def _microseconds(name: str) -> pl.Expr:
    seconds = pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return (seconds * SECOND).round().cast(pl.Int64, strict=False)


def _date(name: str, fields: pl.DataFrame) -> pl.Expr:
    """ISO 8601, as `zeek-cut -d` writes it. Without a zone it is UTC."""
    if not fields[name].str.contains(":", literal=True).any():
        return pl.lit(None, pl.Int64)
    text = pl.col(name).str.replace(" ", "T", literal=True)
    spellings = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")
    return pl.coalesce(text.str.to_datetime(form, strict=False).dt.epoch("us") for form in spellings)


def _letters(histories: pl.Series) -> pl.Expr:
    known = histories.drop_nulls().unique()
    bits = [
        letter_bits(history) if history.isascii() and history.replace("^", "X").isalpha() else None for history in known
    ]
    return pl.col(histories.name).replace_strict(known, bits, default=None, return_dtype=pl.Int64)


def _addresses(texts: pl.Series) -> pl.Expr:
    known = texts.drop_nulls().unique()
    packed = pl.Series([_pack(text) for text in known], dtype=pl.Binary)
    return pl.col(texts.name).replace_strict(known, packed, default=None, return_dtype=pl.Binary)


def _pack(address: str) -> bytes | None:
    try:
        if ":" in address:
            return socket.inet_pton(socket.AF_INET6, address)
        return IPV4_MAPPED + socket.inet_pton(socket.AF_INET, address)
    except (OSError, ValueError):
        return None


def _to_rows(values: pl.DataFrame) -> Rows:
    connections = np.zeros(len(values), CONNECTION)
    ends = connections["ends"]
    for direction, side, end in ((ORIG, "orig", "src"), (RESP, "resp", "dst")):
        halves = values[f"id.{side}_h"].bin.reinterpret(dtype=pl.Array(pl.Int64, 2), endianness="big").to_numpy()
        ends[f"{end}_hi"], ends[f"{end}_lo"] = halves.reshape(-1, 2).T
        ends[f"{end}_port"] = values[f"id.{side}_p"]
        connections["packets"][:, direction] = values[f"{side}_pkts"]
        connections["ip_bytes"][:, direction] = values[f"{side}_ip_bytes"]
    for field, column in (("start", "ts"), ("duration", "duration"), ("state", "conn_state"), ("letters", "history")):
        connections[field] = values[column]
    named, numbered = values["proto"].to_numpy(), values["ip_proto"].to_numpy()
    over_ipv6 = ends["dst_hi"] != 0  # older logs call ICMPv6 icmp, and have no number to tell them apart
    ends["proto"] = np.where(numbered >= 0, numbered, np.where((named == ICMP) & over_ipv6, ICMPV6, named))
    orig, resp = values["local_orig"].to_numpy(), values["local_resp"].to_numpy()
    locality = np.where((orig < 0) | (resp < 0), 0, Locality.KNOWN + orig * Locality.SRC + resp * Locality.DST)
    return Rows(connections, values["uid"].cast(pl.Binary).to_numpy().astype(f"S{MAX_UID}"), locality)
