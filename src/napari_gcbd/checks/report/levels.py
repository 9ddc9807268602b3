"""Noise against level as read on the image, and the detector's gain where that is a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.checks.findings import rounded
from napari_gcbd.checks.report.figures import Table
from napari_gcbd.checks.report.trial import Simulated
from napari_gcbd.devices import CPU, uploaded
from napari_gcbd.profile.cells import Reading, in_cells
from napari_gcbd.profile.curve import level_bins
from napari_gcbd.profile.noise_profile import Units

_FEWEST = 128  # cells in a bin
_STRAIGHT = 0.12  # the rms share by which variances may miss a line
_OUTLIER = 6.0  # sigmas, past which a pixel is a cosmic ray or a star
_RISE = 1.5  # of the variance, below which a slope says nothing


def past(gap: NDArray, leeway: NDArray) -> NDArray:
    return gap - gap.clip(-leeway, leeway)


class Detector(NamedTuple):
    """variance = gain × (level − offset) + read_noise², in the image's units."""

    gain: float
    read_noise: float | None  # None where the offset cannot be the one that was assumed
    offset: float

    def table(self) -> Table:
        caption = "The variance is a straight line in the level. " + (
            "For the read noise, give the level of no light as the offset."
            if self.read_noise is None
            else f"The read noise takes a level of {self.offset:g} to be no light."
        )
        read_noise = "unknown" if self.read_noise is None else rounded(self.read_noise)
        return Table(
            ("Gain, per photon", "Read noise"), [(rounded(self.gain), read_noise)], caption
        )


@dataclass(frozen=True)
class Levels:
    """One value for each bin of levels."""

    level: NDArray
    modelled: NDArray  # sigma
    measured: NDArray
    uncertainty: NDArray  # of log(measured). Nearby cells err alike, so pooling does not lessen it
    count: NDArray
    # The reader leans towards the usual slope, which would bias a gain. So that takes this instead:
    fine_variance: NDArray  # of the finest detail, over its share of the generated noise

    @staticmethod
    def by_sample(
        units: Units, readings: Sequence[Reading], windows: Sequence[Simulated]
    ) -> list["Levels"]:
        pairs = zip(readings, windows, strict=True)
        cells = np.concatenate([_cells(units, *pair) for pair in pairs], axis=-1).swapaxes(0, 1)
        return list(map(_binned, cells, units.offset, units.scale))

    @property
    def gaps(self) -> NDArray:
        return past(np.log(self.measured / self.modelled), self.uncertainty)

    @property
    def weights(self) -> NDArray:
        """A level counts by its area and its noise."""
        return self.count * np.maximum(self.measured, self.modelled)

    def detector(self, offset: float) -> Detector | None:
        variance = self.fine_variance
        if len(variance) < 4 or variance[-2:].mean() < _RISE * variance[:2].mean():
            return None
        weight = 1 / (variance * np.hypot(2 * self.uncertainty, 0.03))
        line = np.polynomial.Polynomial.fit(self.level, variance, 1, w=weight)
        missed = past(line(self.level) / variance - 1, self.uncertainty)
        if np.sqrt(np.mean(missed**2)) > _STRAIGHT or (gain := line.deriv()(offset)) <= 0:
            return None
        dark = line(offset)
        return Detector(float(gain), float(np.sqrt(dark)) if dark > 0 else None, offset)


def _finest(planes: NDArray) -> NDArray:
    """The squared checkerboard at each pixel, where a scene has least power."""
    return ndimage.correlate(planes, np.outer([1, -2, 1], [1, -2, 1])[None] / 6) ** 2


def _cells(units: Units, reading: Reading, window: Simulated) -> NDArray:
    """(9, samples, n), in working units. The level is the result's, which is free of the noise."""
    told = window.sigma / units.scale[:, None, None]
    good = np.broadcast_to(window.good, told.shape)
    pixels: tuple[NDArray, ...] = (
        units.convert(window.result),
        told**2,
        window.unit_noise**2,
        good,
    )
    real = np.where(good, units.convert(window.values), pixels[0])
    pixels += (np.minimum(_finest(real), (_OUTLIER * told) ** 2), _finest(window.unit_noise))
    parts = [in_cells(uploaded(own, CPU)) for own in pixels]
    parts += [reading.log_sigma, reading.uncertainty, reading.weight]
    return np.stack([part.numpy() for part in parts])[..., (reading.usable[0] > 0).numpy()]


def _binned(cells: NDArray, offset: float, scale: float) -> Levels:
    rows, drawn_share = [], cells[2].sum() / (cells[5].sum() + 1e-30)
    for members in level_bins(cells[0], _FEWEST):
        own = cells[:, members].astype(np.float64)
        level, told, drawn, good, fine, _, read, uncertainty, weight = own
        weight /= weight.sum()
        # A sampler need not draw noise of exactly the sigma that it is told.
        modelled = np.sqrt(np.exp(weight @ np.log(told)) * drawn.sum() / good.sum() + 1e-30)
        sigmas = scale * modelled, scale * np.exp(weight @ read)
        variance = scale**2 * (weight @ fine) * drawn_share
        centre = offset + scale * (weight @ level)
        rows.append((centre, *sigmas, weight @ uncertainty, good.sum(), variance))
    return Levels(*np.transpose(rows))
