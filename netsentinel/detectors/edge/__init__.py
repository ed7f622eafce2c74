"""Detectors of `Edges`: the MIDAS family finds bursts, and AnoEdge and AnoGraph find dense blocks.

All depart from the authors' programs in three ways. Counts decay by the ticks that have passed, not once for each
change of tick. Hosts are hashed with SplitMix64's finaliser, not a linear function. Counts are in double precision.
"""
