"""Noise against level as measured on the image, and the detector's gain where that is a line."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.curve import level_bins
from napari_gcbd.evidence.figures import Table, rounded
from napari_gcbd.evidence.mismatch import fine_variance, log_ratio, mean_spectrum, past_chance
from napari_gcbd.evidence.patches import Patches

_FEWEST = 12  # blocks in a bin
_TOO_BUSY = 3.0  # scene over noise, past which even the finest detail may be scene
_STRAIGHT = 0.12  # the rms share by which variances may miss a line
_RISE = 1.5  # of the variance, below which a slope says nothing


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
    error: NDArray  # of log(measured)
    count: NDArray

    @staticmethod
    def of(patches: Patches, spectrum_from: Patches, sample: int) -> "Levels":
        spectrum = mean_spectrum(spectrum_from.generated)[sample]
        calm = patches[patches.busy <= max(_TOO_BUSY, 2 * spectrum_from.busy.max())]
        rows = []
        for members in level_bins(calm.level[:, sample], _FEWEST):
            own = calm[members].quietest(max(_FEWEST, len(members) // 2))
            ratio, error = log_ratio(
                *(fine_variance(b[:, sample], spectrum) for b in (own.real, own.generated))
            )
            # The generator need not draw noise of exactly the curve's sigma.
            sigma = np.sqrt(np.mean(own.sigma[:, sample] ** 2) * spectrum.mean())
            level = own.level[:, sample].mean()
            rows.append((level, sigma, sigma * np.exp(ratio), error, len(members)))
        return Levels(*np.transpose(rows))

    @property
    def gaps(self) -> NDArray:
        return past_chance(np.log(self.measured / self.modelled), self.error)

    @property
    def weights(self) -> NDArray:
        """A level counts by its area and its noise."""
        return self.count * np.maximum(self.measured, self.modelled)

    def detector(self, offset: float) -> Detector | None:
        variance = self.measured**2
        if len(variance) < 4 or variance[-2:].mean() < _RISE * variance[:2].mean():
            return None
        weight = 1 / (variance * np.hypot(2 * self.error, 0.03))
        line = np.polynomial.Polynomial.fit(self.level, variance, 1, w=weight)
        missed = past_chance(line(self.level) / variance - 1, self.error)
        if np.sqrt(np.mean(missed**2)) > _STRAIGHT or (gain := line.deriv()(offset)) <= 0:
            return None
        dark = line(offset)
        return Detector(float(gain), float(np.sqrt(dark)) if dark > 0 else None, offset)
