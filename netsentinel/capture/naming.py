"""The names in one packet: a DNS question and its answers, a TLS server name, or an HTTP Host.

Streams are not reassembled, and a name that the packet does not hold whole is no name.
"""

import numpy as np

from netsentinel.compiled import Array, Record, copy_record, helper
from netsentinel.compiled.octets import be16, be32, be64, byte
from netsentinel.flows.names import DNS_PORT, MAX_NAME, Kind
from netsentinel.flows.records import IPV4_PREFIX, TCP, UDP

MAX_NAMES = 64  # from one packet; resolvers keep to far fewer addresses
DNS_HEADER, MAX_LABEL, POINTER = 12, 63, 0xC0
RESPONSE, OPCODE = 0x80, 0x78
A, AAAA = 1, 28
TLS_HANDSHAKE, CLIENT_HELLO, SERVER_NAME = 0x1603, 1, 0
SESSION_ID_AT = 43  # after the record and handshake headers, the version and the random bytes
HTTP_METHODS = tuple(map(int.from_bytes, (b"GET ", b"POST", b"HEAD", b"PUT ", b"CONN", b"OPTI", b"DELE", b"PATC")))
HOST_HEADER = np.frombuffer(b"host:", np.uint8)
LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
DOT, COLON, SPACE, NEWLINE = b".: \n"
NOT_FOUND = 1 << 40  # past the end of any packet


@helper
def _address(name: Record, kind: Kind, ends: Record) -> None:
    """Fill in the kind and the hosts. The name stands for the server, unless it is from DNS."""
    name.kind, name.query_type = kind.value, 0
    name.client_hi, name.client_lo, name.server_hi, name.server_lo = ends.src_hi, ends.src_lo, ends.dst_hi, ends.dst_lo
    if kind == Kind.ANSWER:
        name.client_hi, name.server_hi = name.server_hi, name.client_hi
        name.client_lo, name.server_lo = name.server_lo, name.client_lo
    name.address_hi, name.address_lo = (0, 0) if kind == Kind.QUERY else (name.server_hi, name.server_lo)


@helper
def _put(name: Record, at: int, text: Array) -> None:
    for offset in range(len(text)):
        name.text[np.uint64(at + offset)] = LOWER[text[offset]]
    name.length = at + len(text)


@helper
def _question(message: Array, name: Record) -> int:
    """Read the name that was asked, and return where it ends. Nothing comes before it to point to."""
    at, name.length = DNS_HEADER, 0
    while at < len(message):
        size, written = byte(message, at), at - DNS_HEADER
        if size == 0:
            return at + 1
        if size > MAX_LABEL or at + size >= len(message) or written + size > MAX_NAME:
            break
        if written:
            name.text[written - 1] = DOT
        _put(name, written, message[at + 1 : at + 1 + size])
        at += 1 + size
    return NOT_FOUND


@helper
def _skip_name(message: Array, at: int) -> int:
    """Pointers are never followed, so they cannot loop."""
    while at < len(message):
        size = byte(message, at)
        if size == 0 or size >= POINTER:
            return at + (2 if size else 1)
        at += 1 + size
    return NOT_FOUND


@helper
def _answers(message: Array, at: int, names: Array) -> int:
    """The first of `names` holds the question."""
    count = 0
    for _ in range(be16(message, 6)):
        at = _skip_name(message, at)
        if count == len(names) or at + 10 > len(message):
            break
        kind, size, data = be16(message, at), be16(message, at + 8), message[at + 10 :]
        at += 10 + size
        if size <= len(data) and ((kind == A and size == 4) or (kind == AAAA and size == 16)):
            name = names[count]
            if count:
                copy_record(name, names[0])
            name.address_hi = 0 if kind == A else be64(data, 0)
            name.address_lo = IPV4_PREFIX | be32(data, 0) if kind == A else be64(data, 8)
            count += 1
    return count


@helper
def _dns(message: Array, ends: Record, names: Array) -> int:
    if len(message) < DNS_HEADER or byte(message, 2) & OPCODE or be16(message, 4) != 1:
        return 0
    response = byte(message, 2) & RESPONSE != 0
    if (ends.src_port if response else ends.dst_port) != DNS_PORT or (response and not be16(message, 6)):
        return 0
    at = _question(message, names[0])
    if at + 4 > len(message):
        return 0
    _address(names[0], Kind.ANSWER if response else Kind.QUERY, ends)
    names[0].query_type = be16(message, at)
    return _answers(message, at + 4, names) if response else 1


@helper
def _dns_messages(payload: Array, ends: Record, names: Array) -> int:
    """A datagram is one message. Over TCP each follows its length."""
    count = at = 0
    while at + DNS_HEADER <= len(payload) and count < len(names):
        begin, end = (at + 2, at + 2 + be16(payload, at)) if ends.proto == TCP else (0, len(payload))
        count += _dns(payload[begin:end], ends, names[count:])
        at = end
    return count


@helper
def _skip_vector(data: Array, at: int, length_bytes: int) -> int:
    if at + length_bytes > len(data):
        return NOT_FOUND
    return at + length_bytes + (byte(data, at) if length_bytes == 1 else be16(data, at))


@helper
def _server_name(hello: Array) -> tuple[int, int]:
    """Where it begins and ends."""
    at = _skip_vector(hello, SESSION_ID_AT, 1)
    at = _skip_vector(hello, at, 2)  # cipher suites
    at = _skip_vector(hello, at, 1)  # compression methods
    hello, at = hello[: _skip_vector(hello, at, 2)], at + 2
    while at + 9 <= len(hello):
        if be16(hello, at) == SERVER_NAME:  # a list, which in practice holds one host name
            end = _skip_vector(hello, at + 7, 2)
            return at + 9, end if end <= len(hello) else 0
        at = _skip_vector(hello, at + 2, 2)
    return 0, 0


@helper
def _is_host_header(line: Array) -> bool:
    matched = 0
    while matched < min(len(line), len(HOST_HEADER)) and LOWER[line[matched]] == HOST_HEADER[matched]:
        matched += 1
    return matched == len(HOST_HEADER)


@helper
def _without_port(request: Array, begin: int, end: int) -> tuple[int, int]:
    """A header's value, less blanks and a port. An IPv6 literal keeps its bracket, and so its port is the last."""
    while begin < end and byte(request, begin) <= SPACE:
        begin += 1
    while begin < end and byte(request, end - 1) <= SPACE:
        end -= 1
    port = end
    while begin < port and ord("0") <= byte(request, port - 1) <= ord("9"):
        port -= 1
    return begin, port - 1 if begin < port and byte(request, port - 1) == COLON else end


@helper
def _host(request: Array) -> tuple[int, int]:
    begin = 0
    for end in range(len(request)):
        if byte(request, end) == NEWLINE:
            if _is_host_header(request[begin:end]):
                return _without_port(request, begin + len(HOST_HEADER), end)
            if end - begin <= 1:  # the headers are over
                break
            begin = end + 1
    return 0, 0


@helper
def _stated(payload: Array, kind: Kind, ends: Record, name: Record) -> int:
    begin, end = _server_name(payload) if kind == Kind.TLS else _host(payload)
    text = payload[begin:end]
    if len(text) and byte(text, len(text) - 1) == DOT:
        text = text[: len(text) - 1]
    if not 0 < len(text) <= MAX_NAME:
        return 0
    _address(name, kind, ends)
    _put(name, 0, text)
    return 1


@helper
def read_names(payload: Array, ends: Record, names: Array, first: int) -> int:
    """Write from the row `first` on, where there is room for MAX_NAMES, and return how many."""
    if len(payload) < DNS_HEADER:
        return 0
    hello = be16(payload, 0) == TLS_HANDSHAKE and byte(payload, 5) == CLIENT_HELLO
    if ends.proto == TCP and (hello or be32(payload, 0) in HTTP_METHODS):
        return _stated(payload, Kind.TLS if hello else Kind.HTTP, ends, names[first])
    if (ends.src_port == DNS_PORT or ends.dst_port == DNS_PORT) and ends.proto in (TCP, UDP):
        return _dns_messages(payload, ends, names[first : first + MAX_NAMES])
    return 0
