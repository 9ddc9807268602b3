"""The noise profile: variance = curve(level) × field(place), with one spectrum.

A value that is "tuned" was set while looking at the development images (docs/benchmarks.md#data)
and simulations. None follows from theory. An uncertainty is the reader's mean error in log sigma.
"""
