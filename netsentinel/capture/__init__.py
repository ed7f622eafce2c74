"""From a capture to flow events: containers, the packet decoder, and a flow table that follows Zeek."""
