"""What separates an attack from ordinary life: where home is, what the tap can see, and what has happened before."""
