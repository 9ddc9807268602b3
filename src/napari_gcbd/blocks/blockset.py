"""The noise blocks of one channel, or of R, G and B together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Region
from napari_gcbd.blocks import bands
from napari_gcbd.blocks.curve import Curve
from napari_gcbd.blocks.profile import (
    Profile,
    Units,
    from_opponent,
    measure_curves,
    measure_spectrum,
    standardise,
    to_opponent,
)


@dataclass(frozen=True)
class BlockSet:
    """Blocks in working units, less their means.

    All of them give the curve of noise against level, from their high frequencies. The pure ones
    hold noise alone, and are the examples that a noise model learns from.
    """

    noise: NDArray  # (n, samples, side, side)
    level: NDArray  # (n, samples)
    pure: NDArray  # (n,)
    places: list[Region]
    units: Units
    sparse: bool = False
    scene_doubt: float = 0.0  # one where even the smoothest blocks were mostly scene
    follows_level: bool = True  # the paper takes noise to be the same at every level

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def profile(self) -> Profile:
        if not self.follows_level:
            curves = tuple(Curve.flat(v) for v in self.noise.var((0, 2, 3), dtype=np.float64))
            white = np.ones((len(curves), bands.SIZE, bands.SIZE))
            return Profile(self.units, curves, white, self.sparse)
        curves = measure_curves(self.noise, self.level, self.pure)
        examples = standardise(self.noise[self.pure], self.level[self.pure], curves)
        return Profile(self.units, curves, measure_spectrum(examples), self.sparse)

    @cached_property
    def examples(self) -> tuple[NDArray, NDArray]:
        """The pure blocks divided by their sigma, and their levels."""
        level = self.level[self.pure]
        return standardise(self.noise[self.pure], level, self.profile.curves), level

    def reshaped(self, target: Profile) -> "BlockSet":
        """The same blocks, filtered and scaled to have another spectrum and other curves."""
        own = self.profile
        standardised = to_opponent(standardise(self.noise, self.level, own.curves))
        filtered = bands.idct2(bands.dct2(standardised) * np.sqrt(target.spectrum / own.spectrum))
        noise = from_opponent(filtered) * target.sigma(self.level)[..., None, None]
        return replace(self, noise=noise.astype(np.float32))

    def subset(self, index: NDArray) -> "BlockSet":
        """The blocks at these indices. If no pure one is among them, the rest must serve."""
        pure = self.pure[index] if self.pure[index].any() else ~self.pure[index]
        places = [self.places[i] for i in index.tolist()]
        return replace(
            self, noise=self.noise[index], level=self.level[index], pure=pure, places=places
        )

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
