"""Detectors of `Edges`: the MIDAS family finds bursts, and AnoEdge and AnoGraph find dense blocks."""
