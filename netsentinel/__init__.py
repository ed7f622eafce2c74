"""NetSentinel: network anomaly detection that reports a few explained incidents.

`analyze` is the whole pipeline, and `netsentinel.detectors` has the detectors by themselves.
"""

from typing import TYPE_CHECKING, Any

from netsentinel.support.errors import NetSentinelError

if TYPE_CHECKING:
    from netsentinel.analysis.offline import analyze

__all__ = ["NetSentinelError", "analyze"]


def __getattr__(name: str) -> Any:
    """Importing numba takes longer than `--help` may, so it waits until it is needed."""
    if name != "analyze":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from netsentinel.analysis.offline import analyze

    return analyze
