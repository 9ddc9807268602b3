"""Blocks of the image beside generated noise at the same places, for the noise check.

They are raw pixels, chosen afresh. The blocks that the model learned from have been corrected by
the very estimates that are under test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.profile import RADIUS
from napari_gcbd.evidence.trial import Simulated

_PAST_SHADING = RADIUS >= 2
_CROWDED = 1.0
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0.01, 1], [1, 1, 1]])


@dataclass(frozen=True)
class Patches:
    real: NDArray  # (n, samples, 16, 16), less their means and divided by the model's sigma
    generated: NDArray
    level: NDArray  # (n, samples)
    sigma: NDArray  # (n, samples)
    busy: NDArray  # (n,): the scene's variance over the noise's

    def __len__(self) -> int:
        return len(self.busy)

    def __getitem__(self, index: NDArray | slice) -> "Patches":
        return Patches(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def crowded(self) -> bool:
        """Whether most hold as much scene as noise."""
        return bool(np.median(self.busy) > _CROWDED)

    def quietest(self, count: int) -> "Patches":
        """In their order on the image, so that a run of them is one area."""
        return self[np.sort(np.argsort(self.busy, kind="stable")[:count])]


def cut_patches(windows: Sequence[Simulated]) -> Patches:
    parts = zip(*(_cut(window) for window in windows), strict=True)
    return Patches(*(np.concatenate(part) for part in parts))


def _cut(window: Simulated) -> tuple[NDArray, ...]:
    trial = window.trial
    # A lone bad pixel is stood in for, or a detector full of them would have no block.
    usable = bands.grid(trial.good[None]).mean((2, 3, 4)) > 0.95
    stand_in = trial.result + window.sigma * _beside(window.unit_noise)
    real = bands.grid(np.where(trial.good, trial.values, stand_in))[usable]
    generated = bands.grid(np.where(trial.good, window.noise, stand_in - trial.result))[usable]
    scene, sigma = bands.grid(trial.result), np.sqrt(bands.grid(window.sigma**2).mean((3, 4)))
    detail = (bands.dct2(scene) ** 2)[..., _PAST_SHADING].mean(-1) / sigma**2
    level, sigma = scene.mean((3, 4))[usable], sigma[usable]
    real, generated = (
        ((blocks - blocks.mean((2, 3), keepdims=True)) / sigma[..., None, None]).astype("f4")
        for blocks in (real, generated)
    )
    return real, generated, level, sigma, _busy(detail.mean(-1) * usable, usable)[usable]


def _beside(noise: NDArray) -> NDArray:
    return np.roll(noise, bands.SIZE // 2, axis=-1)


def _busy(detail: NDArray, usable: NDArray) -> NDArray:
    """Mostly by the neighbours: choosing on a block's own pixels would choose its noise too."""
    total, count = (
        ndimage.correlate(values, _NEIGHBOURS, mode="constant") for values in (detail, 1.0 * usable)
    )
    return np.maximum(total / np.maximum(count, 1e-9), detail / 3)
