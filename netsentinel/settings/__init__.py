"""The settings file, and reading it together with the rules."""
