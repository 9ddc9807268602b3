"""HDF5, and Neurodata Without Borders, which is built on it."""
