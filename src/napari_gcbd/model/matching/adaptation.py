"""A change of gain, offset or noise level, and the noise profile that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_gcbd.blocks.profile.curve import Curve
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile, Units


@dataclass(frozen=True)
class Adaptation:
    """Values are `gain` times the model's plus `offset`, and the noise `strength` times that."""

    gain: float = 1.0
    offset: float = 0.0  # in the image's units
    strength: float = 1.0
    # Replaces the model's curve, in its working units, where the image has levels that it lacks.
    extended: Curve | None = None

    @property
    def rescales(self) -> bool:
        return (self.gain, self.offset, self.strength) != (1, 0, 1)

    def __bool__(self) -> bool:
        return self.rescales or self.extended is not None


def adapted_profile(profile: NoiseProfile, adaptations: Sequence[Adaptation]) -> NoiseProfile:
    """The working units take up the whole change, so that the network sees the noise it knows."""
    if not adaptations:
        return profile
    gain, offset, strength = np.array([(a.gain, a.offset, a.strength) for a in adaptations]).T
    units = Units(gain * profile.units.offset + offset, gain * strength * profile.units.scale)
    curves = (
        curve if curve.is_assumed else a.extended or curve
        for a, curve in zip(adaptations, profile.curves, strict=True)
    )
    stretched = (replace(c, levels=c.levels / s) for c, s in zip(curves, strength, strict=True))
    return replace(profile, units=units, curves=tuple(stretched))
