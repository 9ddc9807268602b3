"""The noise of some excerpts, read afresh on the input: no model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.channels import select
from napari_gcbd.arrays.planes import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.checks.excerpts import Excerpt
from napari_gcbd.presets import Grain
from napari_gcbd.profile.field import log_field, on_pixels
from napari_gcbd.profile.halves import measure_halves
from napari_gcbd.profile.measure import Measurement, log_sigma_at, measure
from napari_gcbd.profile.noise_profile import NoiseProfile
from napari_gcbd.progress import Monitor


@dataclass(frozen=True, eq=False)
class Reading:
    """Arrays are (planes, samples, height, width) in the image's units, with bad pixels filled."""

    excerpt: Excerpt
    profile: NoiseProfile
    result: NDArray
    removed: NDArray  # the input less the result
    sigma: NDArray
    good: NDArray  # (planes, height, width): the pixels that carry noise

    @cached_property
    def grey(self) -> tuple[NDArray, NDArray, NDArray]:
        """The input, what was removed, and the noise's variance, as means over the samples."""
        removed, variance = self.removed.mean(1), np.mean(self.sigma**2, 1)
        if self.profile.sparse:  # a few photons that fall together are no source
            variance = np.maximum(variance, removed**2)
        return self.result.mean(1) + removed, removed, variance

    @cached_property
    def spectra(self) -> NDArray:
        """The noise's power on the DCT of a whole plane, for each opponent colour."""
        rows, columns = (np.arange(n) * bands.SIZE // n for n in self.good.shape[1:])
        return self.profile.spectrum[:, rows][..., columns]

    def passed_by(self, response: NDArray) -> float:
        """The share of the noise's variance that a filter leaves in `grey`."""
        return float(np.mean(response**2 * self.spectra[0])) / len(self.spectra)


def to_frequencies(planes: NDArray) -> NDArray:
    return fft.dctn(planes, axes=(-2, -1), norm="ortho")


def to_pixels(coefficients: NDArray) -> NDArray:
    return fft.idctn(coefficients, axes=(-2, -1), norm="ortho")


def blur_response(shape: Sequence[int], width: float) -> NDArray:
    """Of a sampled Gaussian with this sigma, on the DCT of a plane."""
    taps = np.arange(-round(4 * width + 1), round(4 * width + 1) + 1)
    kernel = np.exp(-(taps**2) / (2 * width**2 + 1e-9))
    down, across = (kernel @ np.cos(np.pi * np.outer(taps, np.arange(n) / n)) for n in shape)
    return np.outer(down, across).astype(np.float32) / np.float32(kernel.sum() ** 2)


def read_noise(excerpts: Sequence[Excerpt], grain: Grain, monitor: Monitor) -> list[Reading]:
    """Excerpts with no noise to read are left out."""
    beam = excerpts[0].place.image.beam
    windows = [
        Window(Region(number, (index,), 0, 0, *plane.shape[1:]), plane, beam=beam)
        for number, excerpt in enumerate(excerpts)
        for index, plane in enumerate(excerpt.noisy)
    ]
    windows = select(windows, tuple(range(len(windows[0].values))))
    differences = [
        None if own.difference is None else own.difference[index]
        for own in excerpts
        for index in range(len(own.noisy))
    ]
    halves = measure_halves(windows, differences, monitor) if grain == "auto" else None
    found = halves.on("differences") if halves else measure(windows, monitor, grain)
    if found is None:
        return []
    numbers = dict.fromkeys(window.region.image for window in found.windows)
    return [_reading(excerpts[number], number, found) for number in numbers]


def _reading(excerpt: Excerpt, number: int, found: Measurement) -> Reading:
    profile, known = found.profile, ~np.isnan(excerpt.noisy + excerpt.result)
    offset, scale = profile.units.offset[:, None, None], profile.units.scale[:, None, None]
    result = offset + filled(excerpt.result - offset, known)
    sigma = profile.sigma(profile.units.convert(result)) * scale
    good = np.zeros(sigma[:, 0].shape, bool)
    for window, cells in zip(found.windows, found.readings, strict=True):
        if window.region.image == number:
            (plane,) = window.region.plane
            field = log_field(cells, log_sigma_at(profile.curves, cells.level))
            sigma[plane] *= on_pixels(field.exp(), *window.good.shape).numpy()
            good[plane] = window.good & known[plane].all(0)
    removed = np.where(good[:, None], excerpt.noisy - result, 0)
    return Reading(excerpt, profile, result, removed, sigma, good)
