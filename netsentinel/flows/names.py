"""A name seen in traffic, declared once. Captures and logs fill the same record.

An event sees the names whose clock is less than its own plus NAME_LEAD. So a source delivers names in clock order,
no later than the first event that sees them, and not far ahead of the events, since they wait in memory.
"""

from enum import IntEnum

import numpy as np

from netsentinel.compiled import Array, record_type
from netsentinel.flows.records import SLICE

NAME_LEAD = SLICE  # an event's clock is that of its first packet, and a ClientHello comes a little later
MAX_NAME = 255
DNS_PORT = 53  # multicast DNS, LLMNR and NetBIOS give no names


class Kind(IntEnum):
    QUERY = 0  # one for each DNS query
    ANSWER = 1  # one for each A or AAAA record of a response, under the name that was asked
    TLS = 2  # a ClientHello's server name
    HTTP = 3  # a request's Host, without the port


# Addresses are two halves, as in `ENDPOINTS`.
NAME = record_type(
    clock="i8",  # the events' clock
    client_hi="i8",  # the two ends of the flow that carried it; for an answer too, the client is who asked
    client_lo="i8",
    server_hi="i8",
    server_lo="i8",
    address_hi="i8",  # what the name stands for: the answer, or the server for TLS and HTTP; zero for a query
    address_lo="i8",
    query_type="u2",  # DNS only
    kind="u1",
    length="u1",  # of the text; the bytes after it mean nothing
    text=("u1", MAX_NAME),  # any bytes, with ASCII in lower case and no final dot
)
OPAQUE_NAME = np.dtype(f"V{NAME.itemsize}")  # NumPy copies records faster when it cannot see their fields
NO_NAMES = np.empty(0, NAME)


def set_texts(names: Array, texts: Array) -> None:
    """Fill in `text` and `length` from an array of byte strings."""
    tidy = np.strings.rstrip(np.strings.lower(texts.astype(f"S{MAX_NAME}")), b".").astype(f"S{MAX_NAME}")
    names["text"], names["length"] = tidy.view(np.uint8).reshape(-1, MAX_NAME), np.strings.str_len(tidy)


def join_names(parts: list[Array]) -> Array:
    return np.concatenate([part.view(OPAQUE_NAME) for part in (NO_NAMES, *parts)]).view(NAME)
