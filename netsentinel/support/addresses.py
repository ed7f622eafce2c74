"""The addresses that every site may use for hosts of its own."""

from ipaddress import ip_address, ip_network

ON_THE_LINK = ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8")
PRIVATE = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
_REUSED = [*map(ip_network, PRIVATE + ON_THE_LINK)]


def is_private(host: str) -> bool:
    """The standard library's test takes in the ranges for documentation, and leaves out carriers' NAT.

    >>> [is_private(host) for host in ("100.64.0.1", "fe80::1", "203.0.113.9")]
    [True, True, False]
    """
    address = ip_address(host)
    return any(address in network for network in _REUSED)
