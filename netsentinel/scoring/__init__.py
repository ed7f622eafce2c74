"""From measures and detectors' scores to votes, and from votes to one score for each event."""
