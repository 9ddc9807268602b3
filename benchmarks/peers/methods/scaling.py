"""The peers' constants assume an image that spans [0, 1]."""

import numpy as np


def unit_range(noisy: np.ndarray) -> tuple[float, float]:
    """The offset and the span that take an image there."""
    if noisy.dtype == np.uint8:
        return 0.0, 255.0
    # Not the extremes: one saturated star would squeeze the sky into a single grey level.
    low, high = np.percentile(noisy, [0.1, 99.9])
    return float(low), float(high - low)
