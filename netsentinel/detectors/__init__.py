"""Streaming anomaly detectors. Each takes NumPy arrays a batch at a time, in constant memory."""

from netsentinel.detectors.anoedge_g import AnoEdgeG
from netsentinel.detectors.anoedge_l import AnoEdgeL
from netsentinel.detectors.anograph import AnoGraph, AnoGraphK
from netsentinel.detectors.base import Detector, Edges, Records
from netsentinel.detectors.encoder import Encoder
from netsentinel.detectors.features import one_hot
from netsentinel.detectors.fitting import fit_encoder
from netsentinel.detectors.memstream import MemStream
from netsentinel.detectors.midas import GuaranteedMidas, Midas, MidasR
from netsentinel.detectors.midas_f import MidasF
from netsentinel.detectors.mstream import MStream
from netsentinel.detectors.subspace import Subspace

__all__ = [
    "AnoEdgeG",
    "AnoEdgeL",
    "AnoGraph",
    "AnoGraphK",
    "Detector",
    "Edges",
    "Encoder",
    "GuaranteedMidas",
    "MStream",
    "MemStream",
    "Midas",
    "MidasF",
    "MidasR",
    "Records",
    "Subspace",
    "fit_encoder",
    "one_hot",
]
