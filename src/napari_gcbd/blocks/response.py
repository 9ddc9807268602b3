"""What the base network takes for noise in an image, and how that answers to a little more."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.blocks import bands
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.network.maps import NoiseTable
from napari_gcbd.network.unet import UNet, local_mean

NEARLY_CLEAN = 0.15  # J, below which the network has too little to go by
_PIXELS = 2**18
_NUDGE = 0.1  # of sigma


class Response(NamedTuple):
    """Blocks in units of sigma."""

    removed: NDArray  # r
    probe: NDArray
    answer: NDArray  # J·probe
    level: NDArray

    @property
    def share_taken(self) -> NDArray:
        """J in each block."""
        passed, given = ((field * self.probe).sum((1, 2, 3)) for field in (self.answer, self.probe))
        return (passed / given).clip(0.01, 1)

    @property
    def unevenness(self) -> float:
        """How far the quietest blocks fall below the usual one, in log power, beyond chance."""
        j = self.share_taken
        if (clear := j > NEARLY_CLEAN).sum() < 20:
            return 0.0
        real, chance = (
            np.ptp(np.log(np.quantile(power[clear], (0.05, 0.5)) + 1e-12))
            for power in ((self.removed**2).sum((1, 2, 3)) / j, (self.probe**2).sum((1, 2, 3)))
        )
        return float(np.sqrt(max(real**2 - chance**2, 0)))


def sample_parts(windows: Sequence[Window], profile: Profile) -> list[tuple[NDArray, NDArray]]:
    """The middles of some windows in working units, and which of their squares are usable."""
    parts, side = [], int((_PIXELS / min(len(windows), 4)) ** 0.5)
    for window in windows:
        sizes = [min(n, side) // bands.SIZE * bands.SIZE for n in window.good.shape]
        spans = zip(window.good.shape, sizes, strict=True)
        middle = tuple(slice((n - size) // 2, (n + size) // 2) for n, size in spans)
        good = window.good[middle]
        if good.size and (usable := np.asarray(bands.grid(good[None]).all((2, 3, 4)))).any():
            values = profile.units.convert(window.values[:, *middle]).clip(-1e9, 1e9)
            parts.append((filled(values, np.broadcast_to(good, values.shape)).astype("f4"), usable))
        if sum(image[0].size for image, _ in parts) >= 0.9 * _PIXELS:
            break
    return parts


@torch.inference_mode()
def respond(
    network: UNet, profile: Profile, image: NDArray, usable: NDArray, rng: Generator
) -> Response:
    table = NoiseTable(profile, torch.device("cpu"))

    def predict(values: NDArray) -> NDArray:
        noisy = torch.from_numpy(values[None])
        mean = local_mean(noisy)
        return network(noisy, mean, table.maps(mean))[0].numpy()

    removed = predict(image)
    sigma = profile.sigma((image - removed)[None])[0]
    probe = bands.gaussian_field(profile.spectrum, image.shape[1:], rng)
    answer = (predict(image + _NUDGE * sigma * probe) - removed) / _NUDGE
    fields = removed / sigma, probe, answer / sigma, image - removed
    removed, probe, answer, scene = (bands.grid(field)[usable] for field in fields)
    return Response(removed, probe, answer, scene.mean((2, 3)))
