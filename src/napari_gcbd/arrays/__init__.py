"""Axes, planes, tiles and bad pixels: the one door for numpy, dask and zarr."""
