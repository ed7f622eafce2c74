"""An incident's packets. One pass over the captures finds its flows, and a second copies their frames."""

from netsentinel.extraction.extract import Extracted, extract

__all__ = ["Extracted", "extract"]
