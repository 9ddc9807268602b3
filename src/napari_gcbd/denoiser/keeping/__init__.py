"""Keeping measurements: what the input shows is given back, whatever the denoiser made of it."""
