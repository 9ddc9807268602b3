"""The measured description of a noise: its units, its curves against level and its spectrum."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.profile.curve import UNREAD, Curve
from napari_gcbd.presets import Grain
from napari_gcbd.signal import bands

# What told the noise from a grain in the specimen: the reader, surely or not; the user, who called
# the grain noise or specimen; or differences of exposures, which showed the reader to be wrong.
Basis = Literal["sure", "doubt", "noise", "specimen", "differences"]

ROW, COLUMN = np.indices((bands.SIZE, bands.SIZE))
RADIUS = np.hypot(ROW, COLUMN)
# Row and column 0 hold banding, and every straight line in the signal that follows the pixel grid.
OFF_AXIS = (ROW > 0) & (COLUMN > 0)
LARGEST = 1e9  # in working units. Its fourth power, which a kurtosis needs, still fits in float32
_CORRELATED = 3  # coarse power over the finest, which is 1 in white noise. Tuned
_WHITE = 2  # the strongest frequency's power over the weakest's. White noise reads about 1.5
_UNSURE = 0.12  # the uncertainty from which detail may have been read as white noise. Tuned


def ring(low: float, high: float = np.inf) -> NDArray:
    """The DCT coefficients off the axes, from one radial frequency up to another."""
    return OFF_AXIS & (low <= RADIUS) & (high > RADIUS)


@dataclass(frozen=True)
class Units:
    """Working units, (value − offset) / scale, in which nothing depends on gain or offset."""

    offset: NDArray  # one for each sample
    scale: NDArray

    def convert(self, values: NDArray) -> NDArray:
        return (values - self.offset[:, None, None]) / self.scale[:, None, None]


@dataclass(frozen=True)
class NoiseProfile:
    """A noise in working units, for one channel or for R, G and B together."""

    units: Units
    curves: tuple[Curve, ...]  # one for each sample
    spectrum: NDArray  # (samples, 16, 16) DCT power of noise / sigma, in opponent colours
    sparse: bool  # the image is mostly single photons on zero
    # Of the log power in each band.
    spectrum_uncertainty: NDArray = field(
        default_factory=lambda: np.full((1, bands.BANDS, bands.BANDS), UNREAD)
    )
    basis: Basis = "sure"

    @property
    def is_correlated(self) -> bool:
        """Whether neighbours share their noise, other than through banding."""
        power = bands.pool(self.spectrum[0])
        return bool(power[2, 2] > _CORRELATED * power[-1, -1])

    @property
    def is_white(self) -> bool:
        """Whether no frequency stands out, in any colour."""
        power = bands.flat(self.spectrum)[:, 1:]
        return bool((power.max(1) < _WHITE * power.min(1)).all())

    @property
    def keeps_grain(self) -> bool:
        """Whether this is only the white noise under a grain."""
        return self.basis in ("doubt", "specimen")

    @property
    def grain(self) -> Grain:
        """The choice with which another image is read as this one was."""
        return "specimen" if self.keeps_grain else "noise" if self.basis == "noise" else "auto"

    @property
    def chosen_grain(self) -> Grain:
        """What the user asked for."""
        return "auto" if self.basis == "doubt" else self.grain

    @property
    def saturation_drops(self) -> NDArray:
        """For each sample, in the image's units: a fall from a flat top that noise cannot make."""
        return 8 * np.sqrt([curve.variances.max() for curve in self.curves]) * self.units.scale

    def arrays(self) -> dict[str, NDArray]:
        """Every number that a denoiser is conditioned on."""
        curves = {
            f"curve.{s}": np.stack([c.levels, c.variances]) for s, c in enumerate(self.curves)
        }
        units = {"offset": self.units.offset, "scale": self.units.scale}
        return curves | units | {"spectrum": self.spectrum}

    @property
    def least_uncertainty(self) -> float:
        """At the level that was read best."""
        return float(min(curve.uncertainty.min() for curve in self.curves))

    @property
    def excess_uncertainty(self) -> float:
        """Detail as fine as a pixel passes for white noise. A correlated one has passed a doubt."""
        return 0.0 if self.is_correlated else max(0.0, self.least_uncertainty - _UNSURE)

    @property
    def may_hold_detail(self) -> bool:
        return self.keeps_grain or self.excess_uncertainty > 0

    def sigma(self, level: NDArray) -> NDArray:
        """Standard deviation for levels of shape (n, samples, ...)."""
        return np.stack([c.sigma(level[:, s]) for s, c in enumerate(self.curves)], 1, dtype="f4")

    def slope(self, level: NDArray) -> NDArray:
        return np.stack([c.slope(level[:, s]) for s, c in enumerate(self.curves)], 1, dtype="f4")


def to_opponent(blocks: NDArray) -> NDArray:
    return np.einsum("os,nsyx->noyx", bands.opponent_basis(blocks.shape[1]).astype("f4"), blocks)


def from_opponent(blocks: NDArray) -> NDArray:
    return np.einsum("os,noyx->nsyx", bands.opponent_basis(blocks.shape[1]).astype("f4"), blocks)


def high_frequency_variance(power: NDArray, spectrum: NDArray, where: NDArray) -> NDArray:
    """Each block's noise variance, from the finest detail at which the noise still has power."""
    weight = where * RADIUS**4 * np.minimum(spectrum, 1) ** 2
    return bands.weighted_sums(power, weight / spectrum / weight.sum())
