"""Fine-tuning the base weights on clean crops plus the user's own noise."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser, network_inputs
from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.denoiser.network import UNet
from napari_gcbd.denoiser.pairs import Pairs, accumulate
from napari_gcbd.denoiser.sources import point_sources
from napari_gcbd.devices import mixed_precision, seeded
from napari_gcbd.progress import Monitor

SIDE = 64
RATE = 2e-4
MIX = (1, 4, 2, 5)  # star fields, scenes, photographs, own
_FIRST_PASS_PIXELS = 2**20
_PREVIEW_EVERY = 25


def base_network(samples: int) -> UNet:
    with seeded(0):
        network = UNet(samples)
    name = "base_colour" if samples == 3 else "base_grey"
    network.load_state_dict(load_file(content.ASSETS / f"{name}.safetensors"))
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def first_pass(
    denoiser: ChannelDenoiser, windows: Sequence[Window], monitor: Monitor
) -> list[NDArray]:
    """The user's own images through the base weights, in working units."""
    passed: list[NDArray] = []
    for window in windows:
        monitor.check()
        if window.good.any():
            result = denoiser.profile.units.convert(
                window.values - denoiser.noise_in(window.values)
            )
            good = np.broadcast_to(window.good, result.shape)
            passed.append(filled(result, good).clip(-1e6, 1e6).astype(np.float32))
        if sum(image[0].size for image in passed) >= _FIRST_PASS_PIXELS:
            break
    return passed


class Crops:
    """Clean batches at the levels of the user's image, in the base weights' mix plus their own."""

    def __init__(
        self, profile: Profile, own: list[NDArray], clean: list[NDArray], scenes: list[NDArray]
    ) -> None:
        self.profile, self.own = profile, own
        photos = content.photographs(len(profile.curves))
        self.generic = [scenes] * MIX[1] + [photos] * MIX[2]
        if clean:
            self.generic[::2] = [clean] * len(self.generic[::2])
        pixels = np.concatenate([image.reshape(len(image), -1) for image in own], axis=1)
        self.low, self.sky, high = np.quantile(pixels, (0.01, 0.3, 0.997), axis=1)[..., None, None]
        self.sky_sigma = profile.sigma(self.sky[None])[0]
        self.span = np.maximum(high - self.low, 12 * self.sky_sigma)

    def batch(self, rng: Generator) -> tuple[NDArray, Tensor]:
        """Clean crops, and the map of their point sources."""
        stars, measurable = point_sources(rng, MIX[0], SIDE)
        crops = [self.sky + self.sky_sigma * field for field in stars.numpy()]
        for images in self.generic:
            contrast = np.exp(rng.uniform(-1, 0.4))
            crops.append(self.low + contrast * self.span * content.random_crop(rng, images, SIDE))
        crops += [content.random_crop(rng, self.own, SIDE) for _ in range(MIX[3])]
        sources = torch.cat([measurable, torch.zeros(len(crops) - MIX[0], 1, SIDE, SIDE)])
        return np.stack(crops, dtype=np.float32), sources


def _loss(
    denoiser: ChannelDenoiser, noisy: NDArray, noise: NDArray, sources: Tensor, part: slice
) -> Tensor:
    device = denoiser.device
    image, mean, maps = network_inputs(noisy[part], denoiser.profile, device)
    with mixed_precision(device):
        predicted = denoiser.network(image, mean, maps)
    truth = torch.from_numpy(noise[part]).to(device)
    return crop_loss(predicted, truth, maps.sigma, sources[part].to(device))


def fine_tune(
    pairs: Pairs,
    windows: Sequence[Window],
    clean: list[NDArray],
    steps: int,
    device: torch.device,
    monitor: Monitor,
) -> UNet:
    profile, rng = pairs.profile, pairs.rng
    network = base_network(len(profile.curves)).to(device)
    if not steps:
        return network.cpu()
    denoiser = ChannelDenoiser(profile, network)
    scenes = content.scenes(rng, min(20 + steps // 3, 600), len(profile.curves), monitor)
    crops = Crops(profile, first_pass(denoiser, windows, monitor), clean, scenes)
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    size = sum(MIX)
    for step in range(steps):
        targets, sources = crops.batch(rng)
        noise = pairs.noise_for(targets)

        loss_of = partial(_loss, denoiser, targets + noise, noise, sources)
        loss, size = accumulate(network, loss_of, len(targets), size, monitor)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 10, 1 - step / steps)
        optimiser.step()
        monitor.advance(loss, denoiser.preview(windows[0]) if step % _PREVIEW_EVERY == 0 else None)
    network.zero_grad()
    return network.cpu()
