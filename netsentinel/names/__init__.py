"""Host names seen in traffic, and what they say about flows."""
