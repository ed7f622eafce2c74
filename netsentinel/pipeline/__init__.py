"""The stages from flows to incidents as one object, which every way of running shares, and its checkpoint."""
