"""Raw colour frames: a 2×2 pattern of filters, whose four sites are taken as channels.

Site s holds the pixels from row s // 2 and column s % 2 on, in steps of two. In a mosaic's
channel c, it becomes channel 4c + s.
"""

from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.signal import bands

SITES = 4
BLOCK = 32  # of the blocks whose spectra are taken
_WINDOWS = 3  # that are not blank
_LEAST_PEAK = 8  # times the highest power nearby: site levels that differ by 0.4 of the noise
_LOBE, _NEARBY = 2, BLOCK // 4  # in frequency steps; the window and the image's colours fill a lobe
_ALIKE = 0.7  # a choice: two lines are equal if the lower has this share of the higher
_ROUNDING = 0.5  # what rounding to whole numbers can do to a demosaiced image


def site_index(site: int, axes: str) -> tuple[slice, ...]:
    """A site's pixels, in an array that starts on an even row and column."""
    row, column = divmod(site, 2)
    steps = {"Y": slice(row, None, 2), "X": slice(column, None, 2)}
    return tuple(steps.get(letter, slice(None)) for letter in axes)


def site_plane(plane: tuple[int, ...], site: int, axes: str) -> tuple[int, ...]:
    """Where a site of one of the mosaic's planes lies in its `SiteArray`."""
    letters = [letter for letter in axes if letter not in "YXS"]
    if "C" not in letters:
        return (*plane, site)
    return tuple(SITES * i + site if a == "C" else i for i, a in zip(plane, letters, strict=True))


class SiteArray:
    """A mosaic as channels of half its size, less an odd last row or column. It is read in boxes.

    A C axis that the mosaic lacks is added last, so that the other axes keep their numbers.
    """

    def __init__(
        self, fetch: Callable[[Any], NDArray], shape: tuple[int, ...], axes: str, dtype: np.dtype
    ) -> None:
        self._fetch, self._mosaic_axes, self.dtype = fetch, axes, dtype
        self.axes = axes if "C" in axes else f"{axes}C"
        lengths = zip(self.axes, (*shape, 1), strict=False)
        self.shape = tuple(
            SITES * n if a == "C" else n // 2 if a in "YX" else n for a, n in lengths
        )

    def __getitem__(self, box: tuple[slice, ...]) -> NDArray:
        axis = self.axes.index("C")
        parts = [self._site(box, channel) for channel in range(box[axis].start, box[axis].stop)]
        return np.ma.concatenate(parts, axis)

    def _site(self, box: tuple[slice, ...], channel: int) -> NDArray:
        index, site = divmod(channel, SITES)
        spans = []
        for letter, span in zip(self._mosaic_axes, box, strict=False):
            if letter in "YX":
                spans.append(slice(2 * span.start, 2 * span.stop))
            else:
                spans.append(slice(index, index + 1) if letter == "C" else span)
        part = self._fetch(tuple(spans))[site_index(site, self._mosaic_axes)]
        return part if "C" in self._mosaic_axes else part[..., None]


def shows_mosaic(windows: Iterable[NDArray]) -> bool:
    """Whether four sites have different levels, judged on grey windows with NaN where bad.

    Such levels put lines in the spectrum at the Nyquist frequency: of the rows, of the columns, and
    of both (the checkerboard). A line counts if, in the median block, it stands far above every
    frequency near it. Noise and signal have no lines, interpolation has a null there, random
    banding makes a ridge, and a coarser lattice has other lines as high.
    """
    useful = islice(filter(None, map(_blocks, windows)), _WINDOWS)
    blocks = list(chain.from_iterable(useful))
    if not blocks:
        return False
    values, half = np.stack(blocks), BLOCK // 2
    whole_numbers = np.array_equal(values, np.rint(values), equal_nan=True)
    floor = _ROUNDING if whole_numbers else 1e-6 * np.nanmedian(np.abs(values))
    amplitude = _median_amplitude(values)
    rows, columns, both = (
        _line(amplitude, at, floor) for at in ((half, 0), (0, half), (half, half))
    )
    # Where green lies midway between red and blue, the other two lines remain, and are equal.
    # One without the other is a detector's odd and even rows or columns.
    return both > 0 or min(rows, columns) > _ALIKE * max(rows, columns)


def _blocks(window: NDArray) -> list[NDArray]:
    blocks = bands.grid(window[None], BLOCK).reshape(-1, BLOCK, BLOCK)
    varies = np.fmax.reduce(blocks, (1, 2)) > np.fmin.reduce(blocks, (1, 2))
    return list(blocks[varies & (np.isnan(blocks).mean((1, 2)) < 0.5)])


def _median_amplitude(blocks: NDArray) -> NDArray:
    """At each frequency. Levels that alternate by ±a give a line of height a."""
    hann = np.hanning(BLOCK + 1)[:-1]
    taper = np.outer(hann, hann) / hann.sum() ** 2
    centred = np.nan_to_num(blocks - np.nanmean(blocks, (1, 2), keepdims=True))
    return np.median(np.abs(np.fft.fft2(centred * taper)), axis=0)


def _line(amplitude: NDArray, at: tuple[int, int], floor: float) -> float:
    """The height of the line at a frequency, or zero if there is none."""
    steps = np.abs(np.fft.fftfreq(BLOCK, 1 / BLOCK))
    distance = np.roll(np.maximum.outer(steps, steps), at, (0, 1))
    nearby = amplitude[(distance > _LOBE) & (distance <= _NEARBY)].max()
    height = float(amplitude[at])
    return height if height > max(np.sqrt(_LEAST_PEAK) * nearby, floor) else 0.0
