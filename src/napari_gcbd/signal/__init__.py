"""Filters, and the bands of frequency in which a noise is described."""
