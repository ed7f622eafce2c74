"""From scored events to a few explained incidents."""
