"""Tables with a cap that remember something about each subject, such as a host or a pair of hosts."""
