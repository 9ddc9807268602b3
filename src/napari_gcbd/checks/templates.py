"""Matched filters for spots and lines, in units of the noise that each lets through."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_gcbd.checks.reading import Sample

SURE = 5.5  # an S/N that chance does not reach in a million pixels
_SURROUND = 3  # widths. Taking this background out costs a filter 5% of its S/N
_MISREAD = 1.05  # the factor by which the variance of the noise may have been read too low
_MARGIN = 16  # pixels of mirror image round a plane


class Template(NamedTuple):
    """A Gaussian less its surround, by its sigmas in pixels."""

    width: float
    length: float = 0  # none for a spot
    angle: float = 0

    def around(self, row: int, column: int) -> tuple[slice, slice]:
        reach = int(np.ceil(max(2 * self.length, 1.5 * _SURROUND * self.width)))
        return np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]

    def responses(self, down: NDArray, across: NDArray) -> tuple[NDArray, NDArray]:
        """Of the filter and of its core alone, at these cycles a pixel."""
        turned = np.complex64(2 * np.pi * np.exp(1j * self.angle)) * (across + 1j * down[:, None])
        core, surround = (
            np.exp(-((turned.real * max(self.length, w)) ** 2 + (turned.imag * w) ** 2) / 2)
            for w in (self.width, _SURROUND * self.width)
        )
        return core - surround, core


class Search:
    """In planes that are laid out as one of `Sample.colours` is."""

    def __init__(self, sample: Sample, planes: NDArray, colour: int = 0) -> None:
        self.good = np.asarray(sample.good.all(0))
        self.shape = [fft.next_fast_len(n + 2 * _MARGIN, real=True) for n in self.good.shape]
        after = np.subtract(self.shape, self.good.shape) - _MARGIN
        margins = [(0, 0), (0, 0), *((_MARGIN, n) for n in after)]
        self.spectra = fft.rfft2(np.pad(planes, margins, "symmetric"))
        down, across = fft.fftfreq(self.shape[0]), fft.rfftfreq(self.shape[1])
        self.frequencies = down.astype(np.float32), across.astype(np.float32)
        self.power = sample.power(down, across)[colour]
        self.power /= sample.profile.spectrum[colour].mean()

    def _filtered(self, spectra: NDArray, response: NDArray) -> NDArray:
        rows, columns = (slice(_MARGIN, _MARGIN + n) for n in self.good.shape)
        return fft.irfft2(spectra * response, self.shape)[..., rows, columns]

    def scores(self, template: Template, around: float = 0.7) -> NDArray:
        """The S/N of the input and of what was removed: (2, planes, height, width), or zero.

        The noise is that within `around` widths. It counts by the filter's square, which has 0.7.
        """
        response, core = template.responses(*self.frequencies)
        variance = self._filtered(self.spectra[2], core**around**2).clip(1e-6)
        sigma = np.sqrt(variance * np.mean(response**2 * self.power))
        # A mirror image doubles the noise near a border.
        edge, inside = round(2 * max(template.width, template.length)), np.zeros_like(self.good)
        inside[edge:-edge, edge:-edge] = self.good[edge:-edge, edge:-edge]
        scores = self._filtered(self.spectra[:2], response) * (inside / sigma)
        # Noise that was read too low, such as a camera's pattern, shows in what was removed.
        spread = 1.48 * np.median(np.abs(scores[1][:, inside][:, ::7])) if inside.any() else 1
        return scores / np.float32(max(1, spread))


def share_lost(noisy: NDArray, removed: NDArray, sharing: float = 1) -> float:
    """The least that the structure in these scores has lost; zero if that may be chance.

    With input y and result x, it has power ⟨y y⟩ − 1, of which the result has at most ⟨x y⟩: noise
    that it keeps only adds to that. `sharing` counts the scores that have one noise.
    """
    lost = float(np.sum(noisy * removed - _MISREAD))
    if lost <= 3.5 * np.sqrt(2 * sharing * noisy.size):
        return 0.0
    return lost / max(lost, float(np.sum(noisy**2 - _MISREAD)))
