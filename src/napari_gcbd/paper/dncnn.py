"""The published denoiser: DnCNN trained by SGD (Chen et al. 2018, section 3.3)."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.crop_pool import CropPool
from napari_gcbd.denoiser.pairs import TrainingData
from napari_gcbd.learning.devices import mixed_precision, seeded
from napari_gcbd.learning.graphs import Step
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.optimisers import Fused
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.trainer import Trainer
from napari_gcbd.presets import Paper

_CPU_CHUNK = 8  # patches between looks at `stop`; batch norm sees this many at once
_EXTRACTED_SHARE = 0.5  # the paper uses extracted and generated blocks alike
_LARGEST_GRADIENT = 10.0  # eq. 4 sums over pixels, and unclipped SGD diverges at 0.001


def _layout(device: torch.device) -> torch.memory_format:
    """On MPS, batch norm's gradients are wrong with channels last (pytorch issue 175189)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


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
        return self.layers(noisy.contiguous(memory_format=_layout(noisy.device))).contiguous()


def _loss(network: DnCNN, noisy: Tensor, noise: Tensor) -> Tensor:
    """Eq. 4: Σ‖R(y) − (y − x)‖² / 2N."""
    first, *others = network.train().layers
    # bf16 would round the image itself by as much as a faint noise.
    hidden = first(noisy.contiguous(memory_format=_layout(noisy.device)))
    with mixed_precision(noisy.device):
        for layer in others:
            hidden = layer(hidden)
    return (hidden - noise).square().sum() / (2 * len(noise))


class _ClippedSGD(Fused):
    def __init__(self, network: nn.Module) -> None:
        super().__init__(torch.optim.SGD, network.parameters(), momentum=0.9, weight_decay=1e-4)

    def step(self, rate: float | Tensor) -> None:
        nn.utils.clip_grad_norm_(self.weights, _LARGEST_GRADIENT)
        super().step(rate)


def _network(samples: int, settings: Paper, seed: int, device: torch.device) -> DnCNN:
    with seeded(seed):
        network = DnCNN(samples, settings.depth, settings.filters)
    return network.to(device, memory_format=_layout(device))  # type: ignore[call-overload]


def _trainer(
    network: DnCNN, examples: Callable[[], Sequence[Tensor]], random: RandomSource, run: Run
) -> Trainer:
    at_once = _CPU_CHUNK if run.device.type == "cpu" else None
    return Trainer(
        network, _ClippedSGD(network), examples, partial(_loss, network), random, run, at_once
    )


def steps_of(settings: Paper) -> int:
    return settings.epochs * max(1, settings.patches_per_epoch // settings.batch)


def train_dncnn(data: TrainingData, settings: Paper, run: Run) -> DnCNN:
    """Every batch pairs new patches with new noise, so no epoch repeats another."""
    pairs, samples = data.pairs(run.device, _EXTRACTED_SHARE), len(data.channel.samples)
    network = _network(samples, settings, int(pairs.rng.integers(2**31)), run.device)
    images = data.clean or (
        content.photographs(samples) + content.scenes(pairs.rng, 100, samples, run.monitor)
    )
    pool, steps = CropPool(images, run.device), steps_of(settings)

    def examples() -> tuple[Tensor, Tensor]:
        patches = pool.crops(settings.batch, settings.d, pairs.random)
        noise = pairs.noise_for(patches)
        return patches + noise, noise

    def preview() -> tuple[NDArray, NDArray]:
        return ChannelDenoiser(pairs.profile, network.eval()).preview(data.windows[0])

    rates = [settings.rate * 0.1 ** (step / steps) for step in range(steps)]
    trainer = _trainer(network, examples, pairs.random, run)
    trainer.train(rates, (pairs.digest, pool.digest, settings), preview)
    return network.eval().cpu()


def seconds_needed(samples: int, settings: Paper, run: Run) -> float:
    """Projected from timed steps."""
    device = run.device
    random, network = RandomSource(0, device), _network(samples, settings, 0, device)
    count = min(settings.batch, _CPU_CHUNK) if device.type == "cpu" else settings.batch
    patches = random.uniform(count, samples, settings.d, settings.d)
    trainer = _trainer(network, lambda: (patches, patches), random, run)
    seconds = Step(trainer.step, random).seconds(settings.rate)
    return seconds * settings.batch / count * steps_of(settings)
