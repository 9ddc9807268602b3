"""Comparing generated blocks with real ones."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from napari_gcbd.blocks import bands
from napari_gcbd.noise.sampler import mosaic

_SHARES = special.ndtr(np.linspace(-3, 3, 25))


def _statistics(blocks: NDArray) -> list[NDArray]:
    spectrum = np.log(bands.pool((bands.dct2(blocks) ** 2).mean(0)) + 0.01).ravel()[1:] / 2
    size = np.abs(blocks) - np.abs(blocks).mean()
    pairs = (size[..., 1:] * size[..., :-1]).mean(), (size[..., 1:, :] * size[..., :-1, :]).mean()
    return [spectrum, np.quantile(blocks, _SHARES), np.array(pairs) / (size.var() + 1e-9)]


def mismatch(real: NDArray, fake: NDArray) -> float:
    """Difference in spectrum, in distribution, and in how large values cluster. Zero is best."""
    pairs = zip(_statistics(real), _statistics(fake), strict=True)
    return float(sum(np.abs(a - b).mean() for a, b in pairs))


def side_by_side(real: NDArray, fake: NDArray) -> tuple[NDArray, NDArray]:
    """A 96² picture of each kind of block."""
    first, second = (
        mosaic(blocks[:, :1], (1, 1, 96, 96), np.random.default_rng(0), 0)[0, 0]
        for blocks in (real, fake)
    )
    return first, second
