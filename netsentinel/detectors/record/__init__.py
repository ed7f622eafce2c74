"""Detectors of `Records`: MStream finds bursts of like records, and MemStream and Subspace find unlike ones."""
