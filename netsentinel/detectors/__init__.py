"""Streaming anomaly detectors. Each takes NumPy arrays a batch at a time, in constant memory."""

from netsentinel.detectors.base import Detector, Edges, Records
from netsentinel.detectors.midas import MidasR
from netsentinel.detectors.mstream import MStream

__all__ = ["Detector", "Edges", "MStream", "MidasR", "Records"]
