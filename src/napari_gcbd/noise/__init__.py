"""Stage 2: models that draw more of the noise."""
