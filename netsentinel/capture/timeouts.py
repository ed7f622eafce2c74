"""When Zeek, with its default settings, gives a flow up."""

from netsentinel.capture import tcp
from netsentinel.capture.table import DATAGRAM_IDLE, DNS_IDLE, ENDING, LOGIN_IDLE, TCP_IDLE
from netsentinel.capture.transport import DNS_PORTS
from netsentinel.compiled import Record, helper
from netsentinel.flows.records import ORIG, RESP, TCP, UDP
from netsentinel.support.times import HOUR, MINUTE, SECOND

ATTEMPT = 5 * SECOND
DNS_CHECK, DNS_QUIET = 10 * SECOND, 9 * SECOND
LOGIN_PORTS = (21, 22, 23, 513)


@helper
def _tcp_expiry(flow: Record) -> tuple[int, int]:
    if tcp.is_attempt(flow):
        return ENDING, flow.first_clock + ATTEMPT
    if flow.closing or tcp.is_reset(flow):
        return ENDING, flow.closing or flow.counted_clock + tcp.LINGER
    established = min(flow.sides[ORIG].state, flow.sides[RESP].state) >= tcp.ESTABLISHED
    if established and flow.conn.ends.dst_port in LOGIN_PORTS:
        return LOGIN_IDLE, flow.counted_clock + HOUR
    return TCP_IDLE, flow.counted_clock + 5 * MINUTE


@helper
def expiry(flow: Record) -> tuple[int, int]:
    """The queue for a flow to wait in, and when it ends if no more packets come."""
    ends = flow.conn.ends
    if ends.proto == TCP:
        return _tcp_expiry(flow)
    if ends.proto == UDP and ends.dst_port in DNS_PORTS:
        checks = -((flow.first_clock - flow.counted_clock - DNS_QUIET) // DNS_CHECK)
        return DNS_IDLE, flow.first_clock + checks * DNS_CHECK
    return DATAGRAM_IDLE, flow.counted_clock + MINUTE
