"""Stages 3 and 4: training a denoiser and applying it."""
