"""Streaming anomaly detectors. Each takes NumPy arrays a batch at a time, in constant memory."""

from netsentinel.detectors.base import Detector, Edges, Records
from netsentinel.detectors.edge.anoedge_g import AnoEdgeG
from netsentinel.detectors.edge.anoedge_l import AnoEdgeL
from netsentinel.detectors.edge.anograph import AnoGraph, AnoGraphK
from netsentinel.detectors.edge.midas import GuaranteedMidas, Midas, MidasR
from netsentinel.detectors.edge.midas_f import MidasF
from netsentinel.detectors.encoders.encoder import Encoder
from netsentinel.detectors.encoders.fitting import fit_encoder
from netsentinel.detectors.record.features import one_hot
from netsentinel.detectors.record.memstream import MemStream
from netsentinel.detectors.record.mstream import MStream
from netsentinel.detectors.record.subspace import Subspace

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
