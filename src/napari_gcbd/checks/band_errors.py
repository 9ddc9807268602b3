"""The squared error of a result, and of plain blurs, estimated with no truth and no denoiser.

With input y, result x and r = y − x, in a band of frequencies where the noise has power N:

    a = 1 − ⟨r r⟩ / ⟨r y⟩           the share of the noise that gets through
    error = ⟨r r⟩ − N + 2 a N       Stein's unbiased estimate

The first line is exact for any linear filter, for a posterior mean, and for a blend of that with
the input. A posterior mean has ⟨r y⟩ = N, so there the error is a N.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from napari_gcbd.checks.reading import Sample

CELL = 8  # pixels
_BLURS = (0, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7)  # their sigmas
_CENTRES = np.array([0, 0.015, 0.035, 0.065, 0.105, 0.15, 0.21, 0.3, 0.42, 0.6])  # cycles a pixel
# Tuned on two thirds of the verdict's benchmark:
_WAVELENGTHS, _NEAREST, _AREA = 0.75, 0.4, 1.5  # sigmas of the means; the last two are in cells
_SURE_PRODUCT = 0.6  # a standard error of ⟨r y⟩, over N, at which it counts as much as N does
_LEEWAY, _CHANCE = (0.06, 0.18), 2.0  # on N: shares of it below and above, and standard errors
_BARE = 1.25  # times N, up to which the input shows nothing but noise
_MOST_REMOVED = 1.05  # of 1 − a. Chance takes it past 1, and cutting that off would bias the sum


class Errors(NamedTuple):
    """Squared errors in each cell, summed over planes and samples: (rows, columns)."""

    noisy: NDArray
    result: NDArray
    kept_noise: NDArray  # the part of `result` that is noise; the rest is lost detail
    unremoved: NDArray  # of the input's power, in bands where it shows nothing but noise
    blurs: NDArray  # one such map for each of several Gaussian blurs, the first being none


def in_cells(values: NDArray) -> NDArray:
    """Sums over the last two axes."""
    for axis in (-2, -1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], CELL), axis)
    return values


def on_pixels(cells: NDArray, shape: tuple[int, ...]) -> NDArray:
    return cells.repeat(CELL, 0).repeat(CELL, 1)[: shape[0], : shape[1]]


@lru_cache(maxsize=2)
def _filters(shape: tuple[int, ...]) -> tuple[NDArray, NDArray]:
    """The power that each band passes, which adds up to one; and each blur's response."""
    down, across = (np.arange(n) / (2 * n) for n in shape)
    radius = np.hypot(down[:, None], across)
    passed = np.array([np.interp(radius, _CENTRES, row) for row in np.eye(len(_CENTRES))], "f4")
    taps = np.arange(-32, 33)
    kernels = np.exp(-(taps**2) / (2 * np.c_[list(_BLURS)] ** 2 + 1e-9))
    kernels /= kernels.sum(1, keepdims=True)
    rows, columns = (
        np.float32(kernels @ np.cos(2 * np.pi * np.outer(taps, f))) for f in (down, across)
    )
    return passed, np.einsum("by,bx->byx", rows, columns).reshape(len(_BLURS), -1)


def estimate_errors(sample: Sample) -> Errors:
    good, (noisy, lost, _) = sample.good[:, None], sample.colours.transpose(1, 2, 0, 3, 4)
    level = noisy - noisy.mean((2, 3), keepdims=True)
    result, removed = fft.dctn([level - lost, lost], axes=(-2, -1), norm="ortho")
    variance = in_cells(np.mean(sample.sigma**2, 1, keepdims=True) * good)
    spectra = sample.power(*(np.arange(n) / (2 * n) for n in good.shape[2:]))
    passed, blurs = _filters(good.shape[2:])
    # What each blur takes of the signal in each band, and what it leaves of the noise.
    takes = _means((1 - blurs) ** 2, passed * np.mean((result + removed) ** 2, (0, 1)))
    leaves = _means(blurs**2, passed * spectra[0])
    by_band = []
    for centre, band in zip(_CENTRES, passed, strict=True):
        x, r = (
            fft.idctn(own * np.sqrt(band), axes=(2, 3), norm="ortho") * good
            for own in (result, removed)
        )
        read = variance * np.mean(band * spectra, (1, 2))[:, None, None]
        powers = np.array([in_cells(x * x), in_cells(r * x), in_cells(r * r), read])
        by_band.append(_in_band(powers, centre, float(band.mean()) + 1e-9).sum(1))
    noise, signal, error, kept, unremoved = np.swapaxes(by_band, 0, 1)
    of_blurs = np.tensordot(takes, signal, 1) + np.tensordot(leaves, noise, 1)
    return Errors(noise.sum(0), error.sum(0), kept.sum(0), unremoved.sum(0), of_blurs)


def _means(values: NDArray, weights: NDArray) -> NDArray:
    """(blurs, bands)."""
    weights = weights.reshape(len(weights), -1).astype(np.float32)
    return values @ weights.T / (weights.sum(1) + 1e-30)


def _in_band(powers: NDArray, frequency: float, share: float) -> NDArray:
    """The noise, the signal and the next three of `Errors`, each (samples, rows, columns).

    `powers` is (4, planes, samples, rows, columns), and `share` the band's, of all frequencies.
    """
    near = max(_NEAREST, _WAVELENGTHS / max(frequency, 0.01) / CELL)
    wide = max(_AREA, near)

    def independent(width: float) -> float:
        return 6 * np.pi * (width * CELL) ** 2 * share

    xx, rx, rr, read = _smooth(powers, near)
    read += 1e-20
    # Beside a bright source ⟨r y⟩ is mostly chance, and N stands in for it.
    chance = rr * xx / independent(near) / read**2
    ry = read + (rx + rr - read) / (1 + chance / _SURE_PRODUCT**2)
    ry, rr, yy, read = _smooth(np.sum([ry, rr, xx + 2 * rx + rr, read], axis=1), wide)
    # N is only read to some percent. It follows ⟨r y⟩ that far, but not where they plainly differ.
    # Less far below, where noise that is left would be taken for detail that is lost.
    count = independent(np.hypot(wide, near)) * powers.shape[1]
    leeway = read * np.hypot(np.where(ry < read, *_LEEWAY), _CHANCE * np.sqrt(2 / count))
    noise = np.minimum(yy, read + (ry - read) / (1 + ((ry - read) / leeway) ** 4)).clip(1e-20)
    most = np.minimum(_MOST_REMOVED, 1.2 * np.sqrt(rr / noise))  # by Cauchy and Schwarz
    a = 1 - np.clip(rr / np.maximum(ry, 1e-6 * noise), 0, most)
    least = np.where(a > 0, a**2, a) * noise
    error = np.maximum(rr - noise + 2 * a * noise, least)
    return np.array(
        [noise, (yy - noise).clip(0), error, a**2 * noise, (yy - ry) * (yy < _BARE * read)]
    )


def _smooth(cells: NDArray, width: float) -> NDArray:
    return ndimage.gaussian_filter(cells, width, axes=(-2, -1), truncate=2.5)
