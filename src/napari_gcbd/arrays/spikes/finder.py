"""The spikes of one image, in any part of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.channels import read_sample
from napari_gcbd.arrays.planes import Planes, as_planes
from napari_gcbd.arrays.spikes.rule import REACH, Candidates, Rule, filled
from napari_gcbd.arrays.spikes.survey import SHARP, Finding, survey
from napari_gcbd.progress import Monitor

_PIXELS = 2**18  # in a channel's sample, and in a pile of planes. It bounds time and memory


@dataclass(frozen=True)
class SpikeFinder:
    """It holds no image, so it can be sent to dask's workers."""

    findings: dict[tuple[int, int], Finding]  # by the indices along C and S
    mosaic: bool = False

    @staticmethod
    def of(image: Planes) -> "SpikeFinder":
        """From a sample of the image as it is stored."""
        findings, mosaic, raw = {}, image.is_mosaic, image.with_spikes()
        pixels = math.prod(image.shape) // (image.channels * image.samples)
        for channel in range(image.channels):
            windows = read_sample([raw], channel, _PIXELS, 2, Monitor("blocks"))
            alike = groupby(sorted((w.values for w in windows), key=np.shape), np.shape)
            piles = [_as_floats(np.stack(list(pile)), image.dtype) for _, pile in alike]
            for sample in range(image.samples if piles else 0):
                greys = [pile[:, sample] for pile in piles]
                findings[channel, sample] = survey(greys, mosaic, pixels <= _PIXELS)
        return SpikeFinder(findings, mosaic)

    def _only(self, wanted: Callable[[Finding], bool]) -> "SpikeFinder":
        return replace(self, findings={at: f for at, f in self.findings.items() if wanted(f)})

    @property
    def sure(self) -> "SpikeFinder":
        """Of those that a result may lose."""
        return self._only(lambda finding: not finding.doubt)

    @property
    def for_reading(self) -> "SpikeFinder":
        """Of those that are common enough to spoil a statistic, even if they must stay."""
        return self._only(lambda finding: finding.seen)

    @property
    def set_aside(self) -> "SpikeFinder":
        """Of those that neither the network nor the verdict sees. Narrow stars need their cores."""
        return self._only(lambda finding: finding.doubt != SHARP)

    def __bool__(self) -> bool:
        return any(finding.rule for finding in self.findings.values())

    @property
    def doubts(self) -> list[str]:
        """A sentence for each reason to leave what looks like spikes."""
        channels: dict[str, dict[str, None]] = {}
        for (channel, _), finding in self.findings.items():
            if finding.seen and finding.doubt:
                channels.setdefault(finding.doubt, {})[str(channel)] = None
        several = any(channel for channel, _ in self.findings)
        return [
            f"No hot pixels or cosmic rays are removed"
            f"{' in channel ' + ', '.join(own) if several else ''}: {doubt}."
            for doubt, own in channels.items()
        ]

    @np.errstate(all="ignore")
    def filled(self, part: NDArray, axes: str, channel: int) -> NDArray:
        """Planes of one channel with all their samples, as stored. `part` itself if it has none."""
        result, plane_axes = part, [axes.index(letter) for letter in "YX"]
        for (index, sample), (rule, *_) in self.findings.items():
            if index != channel or rule is None:
                continue
            own = tuple(slice(sample, sample + 1) if a == "S" else slice(None) for a in axes)
            grey = np.moveaxis(part[own], plane_axes, (-2, -1))
            values = _as_floats(grey, part.dtype).reshape(-1, *grey.shape[-2:])
            piles = tiles.spans(len(values), max(1, _PIXELS // values[0].size))
            mask = np.concatenate([self._mask(values[pile], rule) for pile in piles])
            if not mask.any():
                continue
            result = part.copy() if result is part else result
            fills = filled(values, mask, self.mosaic)
            target = np.moveaxis(np.ma.getdata(result)[own], plane_axes, (-2, -1))
            target[mask.reshape(grey.shape)] = fills if part.dtype.kind == "f" else np.rint(fills)
        return result

    def _mask(self, values: NDArray, rule: Rule) -> NDArray:
        found = Candidates(values, self.mosaic)
        spikes = found.spikes(rule)
        return found.mask(spikes) if spikes.any() else np.zeros(values.shape, bool)


def finder_for(image: Planes) -> SpikeFinder:
    """One that finds none, where the image is to keep them as part of its noise."""
    return image.stored.spikes if image.stored.fills_spikes else SpikeFinder({})


def _as_floats(part: NDArray, dtype: np.dtype) -> NDArray:
    """With NaN where bad. float32 is twice as fast, where it holds an image of that type."""
    values = np.array(part, "f4" if np.can_cast(dtype, "f4") else "f8", order="C")
    values[np.isinf(values) | np.ma.getmask(part)] = np.nan
    return values


def changed(given: NDArray, despiked: NDArray) -> NDArray:
    """The pixels that `SpikeFinder.filled` has filled."""
    before, after = np.ma.getdata(given), np.ma.getdata(despiked)
    return (before < after) | (before > after)


def spikes_in(
    image: Planes, finder: SpikeFinder, box: tiles.Box, reach: int = REACH
) -> tuple[NDArray, NDArray]:
    """A box with its spikes filled, and where they are: at full `reach`, as in the whole plane."""
    halo = [reach if letter in "YX" and finder else 0 for letter in image.axes]
    outer, inner = tiles.with_halo(box, halo, image.shape)
    given = image.fetch(outer)
    despiked = finder.filled(given, image.axes, image.channel_of(image.plane_of(box)))
    return despiked[inner], changed(given[inner], despiked[inner])


def find_spikes(image: Any, axes: str | None = None) -> NDArray:
    """The hot pixels and cosmic rays that `denoise` fills, as booleans of the image's shape.

    A spike is sharper than the image's own detail, and lies beyond the tail of its noise. Where
    the specimen may be as sharp as a pixel, there are none.

    Examples
    --------
    >>> mask = gcbd.find_spikes(frame)  # doctest: +SKIP
    """
    planes = as_planes(image, axes).stored
    mask = np.zeros(planes.shape, bool)
    if finder := planes.spikes.sure:
        for box in tiles.boxes(planes.shape, tiles.tile_shape(planes.axes, planes.shape)):
            mask[box] = spikes_in(planes, finder, box)[1]
    return mask
