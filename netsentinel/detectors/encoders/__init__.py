"""Encoders, which turn a record's numbers into a code for a record detector: fitting, saving and running them."""
