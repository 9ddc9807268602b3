"""Reading and writing images and models."""
