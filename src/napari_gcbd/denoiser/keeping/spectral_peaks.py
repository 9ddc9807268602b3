"""Finding the frequencies of a lattice or stripes in a plane.

Read-out pick-up and banding lose their phase from one row to the next, so in the spectrum they are
ridges. A lattice keeps its phase in every direction, and is a peak.
"""

import math
from collections.abc import Iterable
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from napari_gcbd.denoiser.keeping.lattice import Lattice

_SMALLEST_SIDE = 32
_SHADING = 31  # pixels. The side of the box whose mean is taken off
_CLIPPED = 0.98  # the quantile beyond which a pixel counts no more: stars would drown the spectrum
_THINNED = 17  # a prime, so that a sample of every such pixel follows no lattice
_BLOCK = 16  # bins
# Powers over the level round them. A lattice of S/N 10 reaches 50, or 8 where it lies between four
# bins. Noise reaches 22 once in a thousand planes of 512².
_TRIED, _OVER_AREA = 6.0, 22.0
_OVER_RIDGE = 18.0  # the same, over the level along any line through the peak
# A ridge's median power over that of the lines round it; and its whole power over a peak's, from
# where that is taken for one more harmonic of the same pick-up.
_RIDGE, _DWARFED = 3.0, 300.0
# A wave counts as kept if the removed noise has under this power over its level, and under this
# share of the input's. Chance reaches the first once in a thousand.
_TAKEN, _TAKEN_SHARE = 7.0, 0.25
_MOST_TRIED = 2048
_NEAR, _FAR = 3, 32  # bins, between which those levels are read
_FEWEST_CYCLES = 8  # over the plane
_ALTERNATING = 0.01  # cycles a pixel, from the pattern of odd and even rows or columns
_APART = 1 / 256  # cycles a pixel. Nearer frequencies are given back together
_MOST = 12  # three shells of a hexagonal lattice. Each gives back 0.0002 of the noise's variance

_BINS, _BETWEEN = np.arange(-3, 4), np.arange(-2, 3) / 4
_TO_BETWEEN = np.sinc(_BETWEEN[:, None] - _BINS) * np.cos(np.pi * _BINS)
_TO_BETWEEN /= np.linalg.norm(_TO_BETWEEN, axis=1, keepdims=True)


def _spectrum(values: NDArray, good: NDArray) -> NDArray:
    """For frequencies across from 0 to 1/2."""
    detail = np.where(good, values - np.median(values[good][::_THINNED]), 0)
    detail = np.divide(detail, np.abs(detail).max() or 1, out=detail).astype("f4", copy=False)
    shading = ndimage.uniform_filter(detail, _SHADING)
    if not good.all():
        shading *= good / ndimage.uniform_filter(good.astype("f4"), _SHADING).clip(1e-3)
    detail -= shading
    del shading  # a large plane needs the room
    limit = np.quantile(np.abs(detail[good][::_THINNED]), _CLIPPED)
    detail.clip(-limit, limit, out=detail)
    shape = [2 * _BLOCK * math.ceil(n / (2 * _BLOCK)) for n in values.shape]
    return fft.rfft2(np.divide(detail, limit or 1, out=detail), shape)


def _sides(spectrum: NDArray) -> NDArray:
    return np.array([len(spectrum), 2 * (spectrum.shape[1] - 1)])


def _at(spectrum: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    """For bins anywhere in the plane of frequencies."""
    height, width = _sides(spectrum)
    columns = columns % width
    mirrored = columns > width // 2
    found = spectrum[np.where(mirrored, -rows, rows) % height, np.minimum(columns, width - columns)]
    return np.where(mirrored, found.conj(), found)


def _powers_around(spectrum: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    """For each bin, (5, 5) powers a quarter of a bin apart."""
    around = _at(spectrum, rows[:, None, None] + _BINS[:, None], columns[:, None, None] + _BINS)
    return np.abs(_TO_BETWEEN @ around @ _TO_BETWEEN.T) ** 2


def _powers_at(spectrum: NDArray, places: NDArray) -> NDArray:
    bins = np.rint(places).astype(int)
    down, across = (np.rint(4 * (places - bins)).astype(int) + 2).T
    return _powers_around(spectrum, *bins.T)[np.arange(len(bins)), down, across]


def _level(spectrum: NDArray, places: NDArray) -> float:
    """The mean power that the median at these places implies."""
    return float(np.median(_powers_at(spectrum, places))) / math.log(2)


def _candidates(spectrum: NDArray) -> list[tuple[float, NDArray]]:
    """Powers that stand over their blocks, each with its place to a quarter of a bin."""
    power = spectrum.real**2 + spectrum.imag**2
    blocks = power[:, :-1].reshape(len(power) // _BLOCK, _BLOCK, -1, _BLOCK).mean((1, 3))
    level = np.pad(np.kron(blocks, np.ones((_BLOCK, _BLOCK), "f4")), ((0, 0), (0, 1)), "edge")
    bins = np.argwhere(power > _TRIED * level)
    rows, columns = bins[np.argsort(-power[*bins.T], kind="stable")[:_MOST_TRIED]].T
    between = _powers_around(spectrum, rows, columns).reshape(-1, len(_BETWEEN) ** 2)
    down, across = np.divmod(between.argmax(1), len(_BETWEEN))
    places = np.stack([rows + _BETWEEN[down], columns + _BETWEEN[across]], axis=1)
    # A peak raises its own block's level.
    high = between.max(1) > _OVER_AREA / 1.5 * level[rows, columns]
    return sorted(zip(between.max(1)[high], places[high], strict=True), key=lambda c: -c[0])


def _steps_from(place: NDArray) -> NDArray:
    far = int(np.clip(0.8 * np.hypot(*place), _NEAR, _FAR))
    return np.r_[-far : 1 - _NEAR, _NEAR : far + 1]


def _level_around(spectrum: NDArray, place: NDArray) -> float:
    steps = _steps_from(place)[::3]
    return _level(spectrum, place + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2))


def _is_peak(spectrum: NDArray, power: float, place: NDArray) -> bool:
    """Lines run down, across and towards zero, where every edge in the scene makes a ridge."""
    ways = (1, 0), (0, 1), place / np.hypot(*place)
    lines = (place + _steps_from(place)[:, None] * way for way in ways)
    on_no_ridge = all(power > _OVER_RIDGE * _level(spectrum, line) for line in lines)
    return on_no_ridge and power > _OVER_AREA * _level_around(spectrum, place)


def _pick_up(spectrum: NDArray) -> float:
    """The whole power of the ridges that run along either axis, but not through zero."""
    power, total = spectrum.real**2 + spectrum.imag**2, 0.0
    for lines in (power[:, _FEWEST_CYCLES:].T, power[_FEWEST_CYCLES:-_FEWEST_CYCLES]):
        levels = np.median(lines, 1)
        total += float(lines[levels > _RIDGE * ndimage.median_filter(levels, _FAR + 1)].sum())
    return total


def _is_new(frequency: Iterable[float], known: Iterable[tuple[float, float]]) -> bool:
    down, across = frequency
    twins = (down, across), (-down, -across)
    return all(math.dist(twin, other) > _APART for other in known for twin in twins)


def find_lattice(values: NDArray) -> Lattice:
    """In (samples, height, width), with NaN where bad."""
    grey = values[0] if len(values) == 1 else values.mean(0)
    if min(grey.shape) < _SMALLEST_SIDE or not (good := np.isfinite(grey)).any():
        return ()
    spectrum = _spectrum(grey, good)
    sides = _sides(spectrum)
    found: list[tuple[float, float]] = []
    least = cache(lambda: _pick_up(spectrum) / _DWARFED)  # few planes need it
    for power, place in _candidates(spectrum):
        frequency = (place / sides + 0.5) % 1 - 0.5
        # No optics resolve alternate pixels: that pattern is the camera's.
        alternates = np.abs(2 * frequency - np.rint(2 * frequency)).max() < 2 * _ALTERNATING
        cycles = frequency * sides
        possible = not alternates and np.hypot(*cycles) >= _FEWEST_CYCLES and power > least()
        if possible and _is_new(frequency, found) and _is_peak(spectrum, power, cycles):
            found.append((float(frequency[0]), float(frequency[1])))
        if len(found) == _MOST:
            break
    return tuple(found)


def _excesses(grey: NDArray, lattice: Lattice) -> NDArray:
    """Each frequency's power, over the level round it."""
    spectrum = _spectrum(grey, np.isfinite(grey))
    places = np.multiply(lattice, _sides(spectrum))
    levels = [_level_around(spectrum, place) + 1e-30 for place in places]
    return _powers_at(spectrum, places) / levels


def taken_for_noise(lattice: Lattice, values: NDArray, noise: NDArray) -> Lattice:
    """Not the waves that the network has left in the result, as it does a grid of spots.

    To give those back would only draw ripples of noise between the spots.
    """
    given, taken = (_excesses(part.mean(0), lattice) for part in (values, noise + 0 * values))
    return tuple(compress(lattice, taken >= np.minimum(_TAKEN, _TAKEN_SHARE * given)))


def merged(lattices: Iterable[Lattice]) -> Lattice:
    """Those of several planes, the strongest of each first."""
    ranked = sorted((rank, f) for lattice in lattices for rank, f in enumerate(lattice))
    found: list[tuple[float, float]] = []
    for _, frequency in ranked:
        if _is_new(frequency, found):
            found.append(frequency)
    return tuple(found[:_MOST])
