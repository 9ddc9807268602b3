"""Taking fine texture out of the curve.

At a level where every block is textured, the curve reads the texture as noise. Noise has the same
spectrum and the same evenness at every level, and texture does not.
"""

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks import bands, reader
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.curve import level_bins
from napari_gcbd.blocks.profile import RADIUS, standardise
from napari_gcbd.blocks.quantiles import median, quantile

_RINGS = np.stack(
    [(a <= RADIUS) & (b > RADIUS) for a, b in ((1, 3), (3, 7), (7, 12), (12, 16), (16, 30))]
)
_RING_MEANS = _RINGS / _RINGS.sum((1, 2), keepdims=True)
_DEAD_ZONE = 0.1


def _describe(blocks: NDArray) -> NDArray:
    """For each of (n, 16, 16) blocks: log power in rings of frequency, and log peakedness."""
    coefficients = bands.dct2(blocks)
    power = bands.weighted_sums(coefficients**2, _RING_MEANS)
    fine = bands.flat(bands.idct2(coefficients * (RADIUS > 5))) ** 2
    fine /= fine.mean(1, keepdims=True) + 1e-20  # first, or a star's fourth power would overflow
    peaked = np.einsum("ni,ni->n", fine, fine) / bands.SIZE**2
    return np.log(np.column_stack([power, peaked]).astype(np.float64) + 1e-6)


def evidence(chosen: BlockSet, ranked: BlockSet, sample: int) -> tuple[NDArray, list[NDArray]]:
    """What the network reads for each bin of levels, and those bins of the ranked blocks."""
    curve, level = chosen.profile.curves[sample], ranked.level[:, sample]
    pure = _describe(chosen.examples[0][:, sample])
    usual, home = median(pure), chosen.examples[1][:, sample]
    rest = _describe(standardise(ranked.noise, ranked.level, chosen.profile.curves)[:, sample])
    bins = level_bins(level, 10)
    centres = np.array([level[b].mean() for b in bins])
    rise = 2 * np.log(curve.sigma(centres) / median(curve.sigma(home)))
    away = np.arcsinh((centres - median(home)) / median(curve.sigma(home)))
    own = np.array(
        [
            [
                *(quantile(rest[b], (0.1, 0.4, 0.8)) - usual).ravel() / 2,
                np.log(len(b)) / 3,
                np.mean((home >= level[b].min()) & (home <= level[b].max())),
                b.min() / len(ranked),  # how smooth its smoothest surroundings are
                median(b) / len(ranked),
            ]
            for b in bins
        ]
    )
    own = np.column_stack([own, rise, away / 2])
    padded = np.pad(own, ((1, 1), (0, 0)), mode="edge")
    shared = np.r_[usual / 2, pure.std(0), own.mean(0), rise.min(), rise.max()]
    features = np.hstack([own, padded[:-2], padded[2:], np.tile(shared, (len(bins), 1))])
    return features.clip(-10, 10).astype(np.float32), bins


def noise_amplitude(chosen: BlockSet, ranked: BlockSet) -> NDArray:
    """For each chosen block and sample, the share of the curve's sigma that is not texture."""
    scales = []
    for sample, level in enumerate(chosen.level.T):
        features, bins = evidence(chosen, ranked, sample)
        excess = reader.read("levels", chosen.level.shape[1], features)[:, 0]
        excess *= np.clip(excess / _DEAD_ZONE - 1, 0, 1)
        centres = [ranked.level[b, sample].mean() for b in bins]
        scales.append(np.exp(-np.interp(level, centres, excess) / 2))
    return np.stack(scales, 1)
