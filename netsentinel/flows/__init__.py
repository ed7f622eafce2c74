"""The records that every source produces and every later stage reads, and their spelling as text."""
