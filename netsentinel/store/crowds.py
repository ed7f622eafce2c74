"""The hosts of an incident that has too many for a row each, such as a flood.

Their hashes are dealt into buckets, so that a search for one host reads a small part of every crowd.
"""

from ipaddress import ip_address, ip_network

from netsentinel.store.database import Database

BUCKETS = 64
HAVING_HOST = "SELECT incident FROM crowds WHERE bucket = ? AND instr(hashes, ?)"


def save_crowd(database: Database, number: int, crowd: bytes) -> None:
    import numpy as np  # the commands that only read start without it

    hashes = np.frombuffer(crowd, np.int64)
    hashes = hashes[np.argsort((hashes % BUCKETS).astype(np.uint8), kind="stable")]
    buckets, firsts = np.unique(hashes % BUCKETS, return_index=True)
    rows = zip(buckets.tolist(), np.split(hashes, firsts[1:]), strict=True)
    values = [value for bucket, some in rows for value in (bucket, number, some.tobytes())]
    database.run(f"INSERT INTO crowds VALUES {', '.join(['(?, ?, ?)'] * len(buckets))}", *values)


def place_of(host: str) -> tuple[int, bytes] | tuple[None, None]:
    """The values for `HAVING_HOST`. A name is in no crowd."""
    try:
        network = ip_network(ip_address(host))
    except ValueError:
        return None, None
    from netsentinel.flows.networks import hash_of  # brings in numba

    hashed = hash_of(network)
    return int(hashed[0] % BUCKETS), hashed.tobytes()
