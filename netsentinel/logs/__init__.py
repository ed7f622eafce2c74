"""From another tool's log to the flow events that a capture would have given."""
