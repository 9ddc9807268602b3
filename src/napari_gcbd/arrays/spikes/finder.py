"""What a sample of an image shows of its spikes, and filling them in any part of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.channels import read_sample
from napari_gcbd.arrays.regions import Readable
from napari_gcbd.arrays.spikes.rule import Candidates, Rule, filled
from napari_gcbd.arrays.spikes.survey import SHARP, Finding, survey
from napari_gcbd.progress import Monitor

_PIXELS = 2**18  # in a channel's sample, and in a pile of planes. It bounds time and memory


@dataclass(frozen=True)
class SpikeFinder:
    """It holds no image, so it can be sent to dask's workers."""

    findings: dict[tuple[int, int], Finding]  # by the indices along C and S
    mosaic: bool = False

    @staticmethod
    def of(image: Readable, dtype: np.dtype, mosaic: bool) -> "SpikeFinder":
        """From a sample of the image as it is stored, with its spikes."""
        findings = {}
        pixels = math.prod(image.shape) // (image.channels * image.samples)
        for channel in range(image.channels):
            windows = read_sample([image], channel, _PIXELS, 2, Monitor("blocks"))
            alike = groupby(sorted((w.values for w in windows), key=np.shape), np.shape)
            piles = [_as_floats(np.stack(list(pile)), dtype) for _, pile in alike]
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


def _as_floats(part: NDArray, dtype: np.dtype) -> NDArray:
    """With NaN where bad. float32 is twice as fast, where it holds an image of that type."""
    values = np.array(part, "f4" if np.can_cast(dtype, "f4") else "f8", order="C")
    values[np.isinf(values) | np.ma.getmask(part)] = np.nan
    return values


def changed(given: NDArray, despiked: NDArray) -> NDArray:
    """The pixels that `SpikeFinder.filled` has filled."""
    before, after = np.ma.getdata(given), np.ma.getdata(despiked)
    return (before < after) | (before > after)
