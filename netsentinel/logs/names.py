"""The names in a log, as the records that a capture would have given."""

import numpy as np

from netsentinel.compiled import Array, kernel, record_type
from netsentinel.compiled.hashing import hash_rows, mix
from netsentinel.flows.names import MAX_NAME, NAME, Kind, set_texts
from netsentinel.logs.fields import Fields

QUERY_TYPES = {
    "A": 1, "NS": 2, "CNAME": 5, "SOA": 6, "NULL": 10, "PTR": 12, "HINFO": 13, "MX": 15, "TXT": 16, "KEY": 25,
    "AAAA": 28, "SRV": 33, "NAPTR": 35, "DS": 43, "SSHFP": 44, "RRSIG": 46, "DNSKEY": 48, "TLSA": 52, "SVCB": 64,
    "HTTPS": 65, "SPF": 99, "TKEY": 249, "IXFR": 251, "AXFR": 252, "ANY": 255, "CAA": 257,
}  # fmt: skip
ADDRESS_QUERIES = [0, QUERY_TYPES["A"], QUERY_TYPES["AAAA"], QUERY_TYPES["ANY"]]  # zero if the query was not seen

# The id orders names with the same clock, and shows up a name that was logged twice.
LOGGED_NAME = record_type(name=NAME, clock="i8", id="i8")


class Seen:
    """A name for each row, with who asked whom, and when."""

    def __init__(self, fields: Fields, times: Array, client: str, server: str, ports: Array, texts: Array) -> None:
        self._fields, self._ports = fields, ports
        self._logged = np.zeros(len(fields), LOGGED_NAME)
        self.names = self._logged["name"]
        self.names["clock"] = times
        self.names["client_hi"], self.names["client_lo"] = fields.addresses(client)
        self.names["server_hi"], self.names["server_lo"] = fields.addresses(server)
        set_texts(self.names, texts)

    def servers(self, kind: Kind) -> Array:
        self.names["address_hi"], self.names["address_lo"] = self.names["server_hi"], self.names["server_lo"]
        return self._finished(kind, self._logged, np.arange(len(self._logged)))

    def queries(self, asked: Array) -> Array:
        rows = np.flatnonzero(asked)
        return self._finished(Kind.QUERY, self._logged.take(rows), rows)

    def answers(self, column: str, chosen: Array, delays: Array) -> Array:
        rows, hi, lo = self._fields.listed_addresses(column)
        kept = (chosen & np.isin(self.names["query_type"], ADDRESS_QUERIES))[rows]
        rows = rows[kept]
        logged = self._logged.take(rows)
        logged["name"]["address_hi"], logged["name"]["address_lo"] = hi[kept], lo[kept]
        logged["name"]["clock"] += delays[rows]
        return self._finished(Kind.ANSWER, logged, rows)

    def _finished(self, kind: Kind, logged: Array, rows: Array) -> Array:
        names = logged["name"]
        names["kind"], logged["clock"] = kind, names["clock"]
        parts = ("client_lo", "server_lo", "address_hi", "address_lo", "query_type", "kind")
        logged["id"] = hash_rows(self._ports[rows], *(names[part] for part in parts))
        _mix_in_texts(logged)
        return logged.compress(self._fields.good[rows] & (names["length"] > 0))


@kernel
def _mix_in_texts(logged: Array) -> None:
    for row in range(len(logged)):
        each = logged[row]
        for place in range(each.name.length):
            each.id = mix(each.id, each.name.text[place])


def host_names(fields: Fields, column: str) -> Array:
    """HTTP hosts without their ports."""
    hosts = fields.texts(column, MAX_NAME)
    bare = np.strings.rstrip(hosts, b"0123456789")
    ported = np.strings.endswith(bare, b"]:") | (np.strings.endswith(bare, b":") & (np.strings.count(bare, b":") == 1))
    return np.where(ported, np.strings.rstrip(bare, b":"), hosts)
