"""TIFF: OME-TIFF, ImageJ hyperstacks, and what cameras and microscopes write."""
