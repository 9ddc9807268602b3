"""Following bleaching and drift: each plane of a stack is compared with its typical plane."""

import warnings
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.matching import wording
from napari_gcbd.matching.adaptation import Adaptation
from napari_gcbd.matching.comparison import compare
from napari_gcbd.profile.noise_profile import RADIUS, NoiseProfile

Adaptations = dict[Channel, tuple[Adaptation, ...]]  # only the channels that need any
Plane = tuple[int, ...]

_SCALES = np.stack([RADIUS >= 13, (RADIUS >= 5) & (RADIUS < 13)])
_CHANGED = 0.12  # in log power, so 6% in sigma


def _roughness(values: NDArray, profile: NoiseProfile) -> NDArray:
    """The log power of fine and coarser detail, over the curve's. It only shows where to look."""
    blocks = profile.units.convert(bands.grid(values)).clip(-1e9, 1e9).astype(np.float32)
    if not len(blocks := blocks[~np.isnan(blocks).any((2, 3, 4))]):
        return np.zeros(len(_SCALES))
    power = bands.weighted_sums(bands.dct2(blocks) ** 2, 1.0 * _SCALES)
    power /= profile.sigma(blocks.mean((2, 3)))[..., None] ** 2
    return np.quantile(np.log(power + 1e-9), (0.2, 0.35, 0.5), axis=0).mean((0, 1))


class PlaneAdapter:
    """A plane's adaptations depend on its own pixels alone, so planes may come in any order.

    Only a plane whose fine detail is not that of the `typical` one is read and compared.
    """

    def __init__(
        self,
        profiles: Mapping[Channel, NoiseProfile],
        typical: Mapping[Channel, NDArray],
        warned: bool,
    ) -> None:
        self.profiles = profiles
        self._usual = {c: _roughness(typical[c], own) for c, own in profiles.items()}
        self.warned = warned  # the user has been told that the whole stack's noise is another
        self.adapted: set[Plane] = set()
        self.different: set[Plane] = set()
        self._known: dict[Plane, Adaptations] = {}

    def follow(self, plane: Plane, index: int, read: Callable[[], NDArray]) -> Adaptations:
        """`read` gives the plane's sample, and is called once for all its tiles."""
        if plane not in self._known:
            adaptations, different = self._compare(read(), index)
            if different:
                self.different.add(plane)
            elif adaptations:
                self.adapted.add(plane)
            self._known[plane] = adaptations
        return self._known[plane]

    def follow_lazily(self, plane: Plane, index: int, sample: NDArray) -> Adaptations:
        """For dask's tasks, which have no caller to send a note to."""
        adaptations, different = self._compare(sample, index)
        if different:
            words = f"The noise of plane {plane} is not the model's. {wording.APPLIED_ANYWAY}"
            warnings.warn(words, stacklevel=1)
        return adaptations

    def summary(self, total: int) -> str:
        return wording.of_planes(len(self.adapted), list(self.different), total)

    def _has_changed(self, channel: Channel, values: NDArray) -> bool:
        change = _roughness(values, self.profiles[channel]) - self._usual[channel]
        return bool(np.abs(change).max() > _CHANGED)

    def _compare(self, sample: NDArray, index: int) -> tuple[Adaptations, bool]:
        findings = {
            channel: compare(profile, sample[channel.span])
            for channel, profile in self.profiles.items()
            if channel.index == index and self._has_changed(channel, sample[channel.span])
        }
        different = any(finding.outcome == "different" for finding in findings.values())
        adaptations = {c: f.adaptations for c, f in findings.items() if f.adaptations}
        return adaptations, different and not self.warned
