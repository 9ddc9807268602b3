"""Instruments' own formats, read by their libraries. These need the `formats` extra."""
