"""Whether a model fits an image, and adapting it where only gain, offset or noise level differ.

A value that is "tuned" was set while looking at the sets of benchmarks/matching.py.
"""
