"""From the paths that a user gives to one source of flow events."""

from netsentinel.inputs.formats import is_traffic, open_source
from netsentinel.inputs.source import Inputs, Paths

__all__ = ["Inputs", "Paths", "is_traffic", "open_source"]
