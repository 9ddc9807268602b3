"""FITS: its science images, the planes that describe them, and its headers."""
