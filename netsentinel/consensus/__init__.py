"""From measures and detectors' scores to votes, and from votes to one score for each event.

`maximise_consensus` and `IncrementalConsensus` do the second step for any matrix of votes.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from netsentinel.consensus.matrix import IncrementalConsensus, Solution, Trust, maximise_consensus

__all__ = ["IncrementalConsensus", "Solution", "Trust", "maximise_consensus"]


def __getattr__(name: str) -> Any:
    """numba is slow to import, so it waits until it is needed."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from netsentinel.consensus import matrix

    return getattr(matrix, name)
