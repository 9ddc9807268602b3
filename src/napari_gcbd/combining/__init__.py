"""Several exposures as one deep image that knows its two halves."""
