"""How far each member of a consensus is to be believed, in terms that a person can check.

q will not do: a detector that rarely fires keeps its prior even when it is noise. Nor will the share of records on
which two detectors vote alike, since nearly all are quiet for both.
"""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array


class Trust(NamedTuple):
    """A ladder fires when its first rung does. Abstentions are left out, and a figure with no evidence is NaN."""

    say: float  # its share of the score; a panel's sum to 1
    fires: float  # the weighted share of records
    with_others: float  # the mean correlation of its firing with each other ladder's, from -1 to 1
    with_labels: float  # the share of labels that it got right


def share(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.full(part.shape, np.nan), where=whole > 0)


def mean_correlations(overlap: Array, quiet: Array, fired: Array) -> Array:
    """`quiet` and `fired` mark, for each ladder, its rows of `overlap`. Each pair of ladders makes a 2 by 2 table."""
    both, neither, alone = fired @ overlap @ fired.T, quiet @ overlap @ quiet.T, fired @ overlap @ quiet.T
    spread = (both + alone) * (neither + alone.T)
    correlations = share(both * neither - alone * alone.T, np.sqrt(spread * spread.T))
    np.fill_diagonal(correlations, np.nan)
    return share(np.nansum(correlations, axis=1), np.isfinite(correlations).sum(axis=1))
