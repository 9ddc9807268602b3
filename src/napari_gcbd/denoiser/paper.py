"""The published denoiser: DnCNN trained by SGD (Chen et al. 2018, section 3.3)."""

from collections.abc import Sequence
from functools import partial
from timeit import timeit

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.pairs import Pairs, accumulate
from napari_gcbd.devices import seeded
from napari_gcbd.presets import Paper
from napari_gcbd.progress import Monitor

_CPU_CHUNK = 8  # patches between looks at `stop`; batch norm sees this many at once
_LARGEST_GRADIENT = 10.0  # eq. 4 sums over pixels, and unclipped SGD diverges at 0.001


class DnCNN(nn.Module):
    """Predicts the noise R(y). It is told nothing about it."""

    def __init__(self, samples: int, depth: int, filters: int) -> None:
        super().__init__()
        self.depth, self.filters = depth, filters
        layers = [nn.Conv2d(samples, filters, 3, padding=1), nn.ReLU()]
        for _ in range(depth - 2):
            convolution = nn.Conv2d(filters, filters, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(filters), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(filters, samples, 3, padding=1))
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, noisy: Tensor, *_: object) -> Tensor:
        return self.layers(noisy.contiguous(memory_format=torch.channels_last)).contiguous()


def _loss(network: DnCNN, noisy: Tensor, noise: Tensor, part: slice) -> Tensor:
    """Eq. 4: Σ‖R(y) − (y − x)‖² / 2N."""
    return (network(noisy[part]) - noise[part]).square().sum() / (2 * len(noise[part]))


class Training:
    def __init__(self, samples: int, settings: Paper, seed: int, device: torch.device) -> None:
        with seeded(seed):
            self.network = DnCNN(samples, settings.depth, settings.filters).to(device)
        self.optimiser = torch.optim.SGD(
            self.network.parameters(), settings.rate, momentum=0.9, weight_decay=1e-4
        )
        self.device, self.size = device, _CPU_CHUNK if device.type == "cpu" else settings.batch

    def step(self, clean: NDArray, noise: NDArray, monitor: Monitor) -> float:
        noisy, truth = (torch.from_numpy(x).to(self.device) for x in (clean + noise, noise))
        loss_of = partial(_loss, self.network.train(), noisy, truth)
        loss, self.size = accumulate(self.network, loss_of, len(clean), self.size, monitor)
        nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        self.optimiser.step()
        return loss


def steps_of(settings: Paper) -> int:
    return settings.epochs * max(1, settings.patches_per_epoch // settings.batch)


def train_dncnn(
    pairs: Pairs,
    windows: Sequence[Window],
    clean: list[NDArray],
    settings: Paper,
    device: torch.device,
    monitor: Monitor,
) -> DnCNN:
    """Every batch pairs new patches with new noise, so no epoch repeats another."""
    samples, rng, steps = len(pairs.profile.curves), pairs.rng, steps_of(settings)
    run = Training(samples, settings, int(rng.integers(2**31)), device)
    images = clean or content.photographs(samples) + content.scenes(rng, 100, samples, monitor)
    denoiser = ChannelDenoiser(pairs.profile, run.network)
    for step in range(steps):
        # The rate falls tenfold over the run.
        run.optimiser.param_groups[0]["lr"] = settings.rate * 0.1 ** (step / steps)
        patches = np.stack(
            [content.random_crop(rng, images, settings.d) for _ in range(settings.batch)]
        )
        loss = run.step(patches, pairs.noise_for(patches), monitor)
        run.network.eval()
        monitor.advance(loss, denoiser.preview(windows[0]) if step % 25 == 0 else None)
    run.network.zero_grad()
    return run.network.cpu()


def seconds_needed(samples: int, settings: Paper, device: torch.device, monitor: Monitor) -> float:
    """Projected from a timed step."""
    run = Training(samples, settings, 0, device)
    patches = np.random.default_rng(0).random((run.size, samples, settings.d, settings.d), "f4")
    run.step(patches, patches, monitor)  # the first step also pays for setting up
    seconds = timeit(lambda: run.step(patches, patches, monitor), number=1)
    return seconds * settings.batch / len(patches) * steps_of(settings)
