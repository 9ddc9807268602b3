"""A cheap reading of one sample's noise: its strength at each level, its spectrum and its tails.

Model files hold readings, so what is measured here is part of their format.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.bands import DCT, SIZE, dct2, opponent_basis, weighted_sums
from napari_gcbd.blocks.curve import level_bins
from napari_gcbd.blocks.profile import Profile

_ROW, _COLUMN = np.indices((SIZE, SIZE)).reshape(2, -1)
_RADIUS, _OFF_AXIS = np.hypot(_ROW, _COLUMN), (_ROW > 0) & (_COLUMN > 0)
# Blocks are ranked on one half of the coefficients and measured on the other, which is unbiased.
_MEASURED = (_ROW + _COLUMN) % 2 == 0
BANDS = {
    "coarse": _OFF_AXIS & (_RADIUS >= 4) & (_RADIUS < 8),
    "middle": _OFF_AXIS & (_RADIUS >= 8) & (_RADIUS < 13),
    "finest": _OFF_AXIS & (_RADIUS >= 16),
    "along rows": _OFF_AXIS & (_ROW >= 9) & (_COLUMN < 6),
    "along columns": _OFF_AXIS & (_COLUMN >= 9) & (_ROW < 6),
    "row stripes": (_COLUMN == 0) & (_ROW >= 4),
    "column stripes": (_ROW == 0) & (_COLUMN >= 4),
}
FEWEST_BLOCKS = 4
_FEWEST_IN_BIN = 12
_FAINT = 0.05  # of the mean power; rounding alone can fill a band that is fainter
_MOST_BAD_PIXELS = 12
_ALL_SCENE = 100.0


@dataclass(frozen=True)
class Reading:
    """In working units. Each of the first five fields has an entry for each bin of levels."""

    level: NDArray
    variance: NDArray  # from the finest detail, were the spectrum the model's
    error: NDArray  # of the variance, relative
    coarser: NDArray  # the same from coarser detail, over `variance`; scene raises it
    tails: NDArray  # the logarithm of the kurtosis over 3
    # These have an entry for each of BANDS. Noise is the same in every block, and scene is not.
    power: NDArray  # logarithm of the band's share, over that in the model's spectrum
    power_error: NDArray
    rise: NDArray  # of `power`, in busier blocks
    scatter: NDArray  # from block to block, relative, beyond chance


@dataclass(frozen=True)
class Detail:
    """What is kept of each block."""

    level: NDArray
    roughness: NDArray
    powers: NDArray  # (n, 2 + bands): fine, coarser, then each band, all over the model's spectrum
    tails: NDArray

    @staticmethod
    def joined(details: Sequence["Detail"]) -> "Detail":
        columns = zip(*(vars(detail).values() for detail in details), strict=True)
        return Detail(*map(np.concatenate, columns))


class Gauge:
    """Reads one sample of a channel, weighing each frequency by the model's spectrum."""

    def __init__(self, profile: Profile, sample: int) -> None:
        shares = opponent_basis(len(profile.curves))[:, sample] ** 2
        shape = np.tensordot(shares, profile.spectrum, 1).ravel()
        fine = _OFF_AXIS * _RADIUS**4 * np.minimum(shape, 1) ** 2
        centre = np.average(_RADIUS, weights=fine)
        coarser = _OFF_AXIS * np.exp(-((5 * _RADIUS / centre - 2.75) ** 2))
        weights = _MEASURED * np.stack([fine, coarser, *(band * shape for band in BANDS.values())])
        weights /= weights.sum(1, keepdims=True)
        self.chance = np.sqrt(2 * (weights**2).sum(1))  # one block's relative errors
        self.faint = _FAINT / np.array([shape[band & _MEASURED].mean() for band in BANDS.values()])
        rough = ~_MEASURED * (_RADIUS > 1.5) * np.minimum(shape, 1) / (4 + _RADIUS)
        self.weights = (np.vstack([rough, weights]) / shape).reshape(-1, SIZE, SIZE)
        self.offset, self.scale = profile.units.offset[sample], profile.units.scale[sample]
        self.sparse = profile.sparse

    def detail(self, plane: NDArray) -> Detail:
        """Of the usable blocks of a plane in the image's units, with NaN where bad."""
        blocks = _usable_blocks(plane, self.sparse) / self.scale
        level = blocks.mean((1, 2))
        blocks -= level[:, None, None]
        size = np.abs(blocks).max((1, 2), initial=1e-100)  # float32 then holds any change of gain
        noise = (blocks / size[:, None, None]).astype(np.float32)
        coefficients = dct2(noise)
        sums = weighted_sums(coefficients**2, self.weights) + 1e-14
        sums = sums * size[:, None].clip(max=1e60) ** 2
        return Detail(
            level - self.offset / self.scale, sums[:, 0], sums[:, 1:], _tails(noise, coefficients)
        )

    def read(self, detail: Detail) -> Reading | None:
        """From the smoothest blocks of each level. None where there are too few blocks."""
        if len(detail.level) < FEWEST_BLOCKS:
            return None
        rows, quiet, busier = [], [], []
        for members in level_bins(detail.level, _FEWEST_IN_BIN):
            ranked = members[np.argsort(detail.roughness[members], kind="stable")]
            count = max(FEWEST_BLOCKS, round(min(len(ranked) / 3, 2.5 * len(ranked) ** 0.5)))
            chosen = ranked[:count]
            powers = _capped(detail.powers[chosen])
            variance, coarser = powers[:, :2].mean(0)
            error = max(self.chance[0], powers[:, 0].std() / variance) / count**0.5
            tails = np.median(detail.tails[chosen])
            rows.append([detail.level[chosen].mean(), variance, error, coarser / variance, tails])
            quiet.append(powers / variance)
            following = ranked[len(ranked) // 3 : 1 + 2 * len(ranked) // 3]
            busier.append(_capped(detail.powers[following]) / variance)
        table = np.array(rows).T
        return Reading(*[*table, *self._spectrum(quiet, busier, table[3])])

    def _spectrum(self, quiet: list[NDArray], busier: list[NDArray], coarser: NDArray) -> NDArray:
        """From the levels with least scene, which hold half of the chosen blocks between them."""
        order = np.argsort(coarser, kind="stable")
        counts = np.cumsum([len(quiet[index]) for index in order])
        best = order[: 1 + np.searchsorted(counts, counts[-1] / 2)]
        first, second = (
            np.concatenate([g[index] for index in best])[:, 2:] for g in (quiet, busier)
        )
        mean, chance, root = first.mean(0), self.chance[2:], len(first) ** 0.5
        spread = np.maximum(chance, first.std(0) / (mean + self.faint))
        scatter = np.sqrt(np.maximum(spread**2 - chance**2 * (1 + 2 / root), 0))
        # Blocks more alike than chance allows hold a regular pattern, and no noise is one.
        within = np.concatenate([quiet[index] / quiet[index].mean(0) for index in best])[:, 2:]
        if (within.std(0) < chance * (0.8 - 2 / root)).any():
            scatter[:] = _ALL_SCENE
        power, later = (np.log((m + self.faint) / (1 + self.faint)) for m in (mean, second.mean(0)))
        return np.stack([power, spread / root, later - power, scatter])


def _capped(powers: NDArray) -> NDArray:
    """A cosmic ray must not set a mean."""
    return np.minimum(powers, 4 * np.sort(powers, 0)[2 * len(powers) // 3])


def _tails(noise: NDArray, coefficients: NDArray) -> NDArray:
    lowest = DCT[:4].astype(np.float32)
    squares = (noise - lowest.T @ coefficients[:, :4, :4] @ lowest).reshape(-1, SIZE**2) ** 2
    squares /= squares.mean(1, keepdims=True) + np.float32(1e-30)
    return np.log((squares**2).mean(1) / 3 + 1e-6).astype(np.float64)


def _usable_blocks(plane: NDArray, sparse: bool) -> NDArray:
    """The blocks that are neither clipped nor partly blank, with their few bad pixels filled."""
    rows, columns = (length // SIZE for length in plane.shape)
    grid = plane[: rows * SIZE, : columns * SIZE].reshape(rows, SIZE, columns, SIZE)
    blocks: NDArray = grid.swapaxes(1, 2).reshape(-1, SIZE, SIZE)
    if (bad := np.isnan(blocks)).any():
        blocks = blocks[bad.sum((1, 2)) <= _MOST_BAD_PIXELS]
        blocks = np.where(np.isnan(blocks), np.nanmean(blocks, (1, 2), keepdims=True), blocks)
    if not len(blocks):
        return blocks
    top, bottom = blocks.max((1, 2)), blocks.min((1, 2))
    usable = top > bottom
    if not sparse or top.max() > 2 * np.median(top) - bottom.min():  # or the top is a photon
        usable &= (blocks == top.max()).sum((1, 2)) < 4
    if not sparse:
        across, down = blocks[:, :, 1:] == blocks[:, :, :-1], blocks[:, 1:] == blocks[:, :-1]
        usable &= ~(across.all(2).any(1) | down.all(1).any(1))
        cells = blocks.reshape(-1, 4, 4, 4, 4)
        usable &= ~(cells == cells[:, :, :1, :, :1]).all(2).all(3).any((1, 2))
    return blocks[usable]
