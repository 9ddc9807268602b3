"""Denoising files: what the shell's commands do."""
