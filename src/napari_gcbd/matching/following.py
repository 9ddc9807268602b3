"""Following bleaching and drift: each plane of a stack is compared with its typical plane."""

import math
import warnings
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.mosaic import SITES, site_index
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.matching import wording
from napari_gcbd.matching.adaptation import Adaptation
from napari_gcbd.matching.comparison import compare
from napari_gcbd.profile.noise_profile import RADIUS, NoiseProfile
from napari_gcbd.spikes.finder import finder_for

Adaptations = dict[Channel, tuple[Adaptation, ...]]  # only the channels that need any
Plane = tuple[int, ...]

_SCALES = np.stack([RADIUS >= 13, (RADIUS >= 5) & (RADIUS < 13)])
_CHANGED = 0.12  # in log power, so 6% in sigma


def roughness(values: NDArray, profile: NoiseProfile) -> NDArray:
    """The log power of fine and coarser detail, over the curve's. It only shows where to look."""
    blocks = profile.units.convert(bands.grid(values)).clip(-1e9, 1e9).astype(np.float32)
    if not len(blocks := blocks[~np.isnan(blocks).any((2, 3, 4))]):
        return np.zeros(len(_SCALES))
    power = bands.weighted_sums(bands.dct2(blocks) ** 2, 1.0 * _SCALES)
    power /= profile.sigma(blocks.mean((2, 3)))[..., None] ** 2
    return np.quantile(np.log(power + 1e-9), (0.2, 0.35, 0.5), axis=0).mean((0, 1))


class PlaneAdapter:
    """A plane's adaptations depend on its own pixels alone, so planes may come in any order.

    Only a plane whose `roughness` is not the `usual` one is compared with the profiles.
    """

    def __init__(
        self,
        planes: Planes,
        profiles: Mapping[Channel, NoiseProfile],
        usual: Mapping[Channel, NDArray],
        warned: bool,
    ) -> None:
        self.axes, self._is_mosaic = planes.axes, planes.is_mosaic
        self._count, self.profiles, self._usual = math.prod(planes.plane_shape), profiles, usual
        self.warned = warned  # the user has been told that the whole stack's noise is another
        self._spikes = finder_for(planes).for_reading
        self._known: dict[Plane, Adaptations] = {}
        self._different: set[Plane] = set()

    def follow(self, plane: Plane, read: Callable[[], NDArray]) -> Adaptations:
        """`read` gives the stored plane's sample, spikes and all, once for all its tiles."""
        if plane not in self._known:
            self._known[plane], different = self._compare(plane, read())
            if different:
                self._different.add(plane)
        return self._known[plane]

    def follow_lazily(self, plane: Plane, sample: NDArray) -> Adaptations:
        """For dask's tasks, which have no caller to send a note to."""
        adaptations, different = self._compare(plane, sample)
        if different:
            words = f"The noise of plane {plane} is not the model's. {wording.APPLIED_ANYWAY}"
            warnings.warn(words, stacklevel=1)
        return adaptations

    def summary(self) -> str:
        adapted = {plane for plane, changes in self._known.items() if changes} - self._different
        return wording.of_planes(len(adapted), list(self._different), self._count)

    def _has_changed(self, channel: Channel, values: NDArray) -> bool:
        change = roughness(values, self.profiles[channel]) - self._usual[channel]
        return bool(np.abs(change).max() > _CHANGED)

    def _compare(self, plane: Plane, sample: NDArray) -> tuple[Adaptations, bool]:
        letters = [letter for letter in self.axes if letter not in "YXS"]
        index = plane[letters.index("C")] if "C" in letters else 0
        sample = self._spikes.filled(sample, "SYX", index)
        samples = {index: sample}
        if self._is_mosaic:
            samples = {SITES * index + s: sample[site_index(s, "SYX")] for s in range(SITES)}
        findings = {
            channel: compare(profile, values)
            for channel, profile in self.profiles.items()
            if channel.index in samples
            and self._has_changed(channel, values := samples[channel.index][channel.span])
        }
        different = any(finding.outcome == "different" for finding in findings.values())
        adaptations = {c: f.adaptations for c, f in findings.items() if f.adaptations}
        return adaptations, different and not self.warned
