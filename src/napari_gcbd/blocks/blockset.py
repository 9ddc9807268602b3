"""The noise blocks of one channel, or of R, G and B together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.regions import Region
from napari_gcbd.blocks.contrasts import frequencies_of_lines
from napari_gcbd.blocks.profile.curve import Curve
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile, Units, from_opponent, to_opponent
from napari_gcbd.signal import bands

_CLEAR_EXCESS = 1.2  # of a band's power: twice the reader's uncertainty, so the rest is signal
_SURE_COUNT = 100  # blocks, which give each coefficient's power to a seventh


@dataclass(frozen=True)
class BlockSet:
    """Blocks in working units, less their means and divided by the field.

    The pure ones hold noise alone, and are the examples that a noise model learns from. The others
    stand for the levels at which no block is pure.
    """

    noise: NDArray  # (n, samples, side, side)
    level: NDArray  # (n, samples)
    pure: NDArray  # (n,)
    places: list[Region]
    units: Units
    sparse: bool = False
    measured: NoiseProfile | None = None  # without the reader's, noise is white and even

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def _standardised(self) -> NDArray:
        level = self.level[self.pure]
        sigma = (self.measured or self.profile).sigma(level)
        return self.noise[self.pure] / sigma[..., None, None]

    @cached_property
    def _power(self) -> NDArray:
        power = (bands.dct2(to_opponent(self._standardised)) ** 2).mean(0, dtype=np.float64)
        power[:, 0, 0] = power[:, 0, 1]  # blocks have lost their means
        return power + 1e-9

    @cached_property
    def profile(self) -> NoiseProfile:
        """The reader gives each band's power, and the blocks say how it lies within the band."""
        if self.measured is None:
            curves = tuple(Curve.flat(v) for v in self.noise.var((0, 2, 3), dtype=np.float64))
            white = np.ones((len(curves), bands.SIZE, bands.SIZE))
            return NoiseProfile(self.units, curves, white, self.sparse)
        if self.measured.keeps_grain:  # which the blocks hold too
            return self.measured
        count = self.pure.sum()
        within = self._power / bands.unpool(bands.pool(self._power))
        within **= count / (count + _SURE_COUNT)
        spectrum = self.measured.spectrum * within / bands.unpool(bands.pool(within))
        return replace(self.measured, spectrum=spectrum)

    @cached_property
    def examples(self) -> tuple[NDArray, NDArray]:
        """The pure blocks divided by their sigma, and their levels.

        Even these hold faint signal. A band with clearly too much power is scaled down, unless
        that is far-out columns or rows, which the reader takes for signal.
        """
        examples = self._standardised
        if self.measured is not None:
            excess = bands.unpool(bands.pool(self._power) / bands.pool(self.measured.spectrum))
            amplitude = np.where(excess > _CLEAR_EXCESS, excess**-0.5, 1).astype(np.float32)
            scene_may_pass = self.measured.keeps_grain or self.measured.is_correlated
            if not scene_may_pass:
                amplitude[:, frequencies_of_lines(examples)] = 1
            examples = from_opponent(bands.idct2(bands.dct2(to_opponent(examples)) * amplitude))
        return examples, self.level[self.pure]

    def subset(self, index: NDArray) -> "BlockSet":
        places = [self.places[i] for i in index.tolist()]
        noise, level, pure = self.noise[index], self.level[index], self.pure[index]
        return replace(self, noise=noise, level=level, pure=pure, places=places)

    def plus(self, *others: "BlockSet") -> "BlockSet":
        if not others:
            return self
        sets = (self, *others)
        return replace(
            self,
            noise=np.concatenate([s.noise for s in sets]),
            level=np.concatenate([s.level for s in sets]),
            pure=np.concatenate([s.pure for s in sets]),
            places=[place for s in sets for place in s.places],
        )
