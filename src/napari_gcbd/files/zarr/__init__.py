"""Zarr and OME-Zarr, the one format whose writing can be resumed."""
