"""Search of colour pictures by ring colour histograms (Xu and others, 2016)."""

from gpuhaus.colour.histograms import global_histograms, ring_histograms
from gpuhaus.colour.index import ColourIndex
from gpuhaus.colour.matching import distances

__all__ = ["ColourIndex", "distances", "global_histograms", "ring_histograms"]
