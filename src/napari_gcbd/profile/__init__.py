"""Reading the noise: variance = curve(level) × field(place), with one spectrum."""
