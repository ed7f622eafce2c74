"""Consensus maximisation: weighing votes by how well they agree, and by any labels.

`maximise_consensus` and `IncrementalConsensus` do it for any matrix of votes.
"""

from netsentinel.consensus.matrix import IncrementalConsensus, Solution, maximise_consensus
from netsentinel.consensus.trust import Trust

__all__ = ["IncrementalConsensus", "Solution", "Trust", "maximise_consensus"]
