"""A simulated night of sub-exposures to try `combine` on. It is the same at every call."""

import numpy as np

from napari_gcbd.files.image import Image

_WIDTH = 1.8  # σ of a star, in pixels
_SKY = 90, 150, 150, 70  # photons, in each site


def sub_exposures(count: int = 8, size: int = 160) -> list[Image]:
    """Raw RGGB frames of coloured stars: dithered, turning, and hit by cosmic rays."""
    rng = np.random.default_rng(5)
    stars = rng.uniform(-size, size, (size * size // 150, 2)) @ [1, 1j]
    peaks = (40 * (1 + rng.pareto(1.0, len(stars)))).clip(max=1_000)
    colours = np.exp(np.outer([1, 0, 0, -1], rng.normal(0, 0.3, len(stars))))
    frames = []
    for number in range(count):
        at = stars * np.exp(0.01j * number) + (size / 2 + rng.uniform(-4, 4, 2)) @ [1, 1j]
        offsets = np.arange(size) - np.array([at.imag, at.real])[..., None]
        rows, columns = np.exp(-0.5 * (offsets / _WIDTH) ** 2)
        light = np.empty((size, size))
        for (y, x), colour, sky in zip(np.ndindex(2, 2), colours, _SKY, strict=True):
            light[y::2, x::2] = sky + (rows.T[y::2] * peaks * colour) @ columns[:, x::2]
        counts = rng.poisson(light) + 5_000 * (rng.random(light.shape) < 0.0005)
        frames.append(Image(counts.astype(np.uint16), "YX", f"sub {number}", mosaic="RGGB"))
    return frames
