"""Tables of fixed size that remember something about each subject, such as a host or a pair of hosts."""
