"""Network interfaces as a live source."""
