"""The noise of some excerpts, read afresh on the input: no model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.channels import Channel, select
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.regions import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.cells import read_cells
from napari_gcbd.blocks.profile.field import log_field, on_pixels
from napari_gcbd.blocks.profile.measure import Measurement, is_readable, log_sigma_at, tensors
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.blocks.profile.surest import surest_reading
from napari_gcbd.checks.excerpts import Excerpt
from napari_gcbd.presets import Grain
from napari_gcbd.progress import Monitor
from napari_gcbd.signal import bands


@dataclass(frozen=True, eq=False)
class Sample:
    """An excerpt with its noise. Arrays are (planes, samples, height, width), with no NaN.

    They are in `unit`s, from the image's median.
    """

    excerpt: Excerpt
    profile: NoiseProfile
    unit: float
    result: NDArray
    removed: NDArray  # the input less the result
    sigma: NDArray
    good: NDArray  # (planes, height, width): the pixels that carry noise
    is_of_halves: bool  # the noise was read on their difference

    @cached_property
    def colours(self) -> NDArray:
        """Of each opponent colour: the input, what was removed, and the noise's variance."""
        basis = bands.opponent_basis(self.result.shape[1]).astype(np.float32)
        result, removed = np.einsum("os,npsyx->nopyx", basis, [self.result, self.removed])
        # JPEG leaves next to no noise in colour, beside which an invisible tint would stand out.
        shares = self.profile.spectrum.mean((1, 2))
        variance = np.multiply.outer(shares.clip(shares[0] / 2), np.mean(self.sigma**2, 1))
        if self.profile.sparse:  # a few photons that fall together are no object
            variance = np.maximum(variance, (variance + removed**2) / 2)
        return np.stack([result + removed, removed, variance], 1, dtype=np.float32)

    def lasting(self, colour: int = 0) -> NDArray:
        """Those three, of the mean of the planes."""
        mean = self.colours[colour].mean(1, keepdims=True)
        mean[2] /= len(self.good)
        return mean

    def power(self, down: NDArray, across: NDArray) -> NDArray:
        """The noise's, at these cycles a pixel: (opponent colours, down, across)."""
        rows, columns = ((2 * bands.SIZE * np.abs(own)).astype(int) for own in (down, across))
        spectrum = self.profile.spectrum.astype(np.float32)
        return spectrum.take(rows, 1, mode="clip").take(columns, 2, mode="clip")


def read_noise(excerpts: Sequence[Excerpt], grain: Grain, monitor: Monitor) -> list[Sample]:
    """Excerpts with no noise to read are left out."""
    images = [
        Planes(own.noisy, "QSYX", mosaic=False, difference=own.difference) for own in excerpts
    ]
    windows, channel = [], Channel(0, tuple(range(images[0].samples)))
    for number, image in enumerate(images):
        image.fills_spikes = False  # they are filled already
        for index, plane in enumerate(image.data):
            region = Region(number, (index,), 0, 0, image.height, image.width)
            windows.append(Window(region, plane, beam=excerpts[0].image.beam))
    windows, quiet = select(windows, channel.samples), replace(monitor, progress=lambda _: None)
    if (found := surest_reading(windows, images, channel, grain, quiet)) is None:
        return []
    samples = []
    for number, excerpt in enumerate(excerpts):
        planes = [own for own in windows if own.region.image == number]
        if any(own.good.any() for own in planes):
            samples.append(_sample(excerpt, planes, found))
    return samples


def _field(window: Window, found: Measurement) -> NDArray | float:
    """The factor on the curve's sigma in one plane."""
    profile, places = found.profile, [own.region for own in found.windows]
    if window.region in places:
        cells, most = found.readings[places.index(window.region)], np.inf
    elif is_readable(window):
        # It gave no difference. Alone, its detail may pass for noise, so it may only lower sigma.
        cells, most = read_cells(*tensors(window, profile.units), profile.spectrum), 0
    else:
        return 1.0
    field = log_field(cells, log_sigma_at(profile.curves, cells.level)).clamp(max=most)
    return on_pixels(field.exp(), *window.good.shape).numpy()


def _sample(excerpt: Excerpt, windows: Sequence[Window], found: Measurement) -> Sample:
    profile, units = found.profile, found.profile.units
    good = np.array([window.good for window in windows])
    known = ~np.isnan(excerpt.noisy + excerpt.result)
    result, good = filled(units.convert(excerpt.result), known), good & known.all(1)
    sigma = profile.sigma(result)
    for plane, window in zip(sigma, windows, strict=True):
        plane *= _field(window, found)
    removed = np.where(good[:, None], units.convert(excerpt.noisy) - result, 0)
    unit = float(units.scale.mean())
    result, removed, sigma = (
        (own * units.scale[:, None, None] / unit).astype(np.float32)
        for own in (result, removed, sigma)
    )
    of_halves = excerpt.difference is not None and found.windows[0].difference is not None
    return Sample(excerpt, profile, unit, result, removed, sigma, good, of_halves)
