"""Incidents, labels and what the panels have learned, in one SQLite file that several processes may share.

Listing and labelling import neither NumPy nor numba.
"""

from netsentinel.store.incidents import Query, Stored
from netsentinel.store.labels import Given
from netsentinel.store.store import Store

__all__ = ["Given", "Query", "Store", "Stored"]
