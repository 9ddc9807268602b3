"""Stage 2: learn to make more of the noise."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.checkpoints import Checkpoints
from napari_gcbd.learning.devices import choose_device
from napari_gcbd.learning.fallback import falls_back
from napari_gcbd.learning.loop import Run
from napari_gcbd.noise.gan import untrained
from napari_gcbd.noise.sampler import BareBlocks, GaussianMixture, Sampler, side_by_side
from napari_gcbd.presets import Preset, Settings, checked_seed, settings_for
from napari_gcbd.progress import Monitor, Progress, Stop
from napari_gcbd.stages.blocks import Blocks
from napari_gcbd.stages.method import method_for

KINDS = ("gan", "gmm", "blocks")


def by_channel(words: Mapping[Channel, str]) -> str:
    """Said once if it holds for all, and else with the channels that each holds for."""
    channels: dict[str, list[str]] = {}
    for channel, phrase in words.items():
        channels.setdefault(phrase, []).append(str(channel))
    if len(channels) == 1:
        return next(iter(channels))
    return "; ".join(f"{phrase} ({', '.join(names)})" for phrase, names in channels.items())


@dataclass(frozen=True, repr=False)
class NoiseModel:
    """A source of noise for each channel, with the blocks that it was learned from."""

    kind: str
    samplers: dict[Channel, Sampler]
    blocks: Blocks
    settings: Settings
    # Kept until a denoiser is trained too, so that a kill in that stage does not cost this one.
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def __repr__(self) -> str:
        return f"<noise model from {len(self.blocks)} blocks: {self.description}>"

    @property
    def description(self) -> str:
        """What draws the noise. A GAN's generator is kept only where it proves to be better."""
        return by_channel({c: sampler.description for c, sampler in self.samplers.items()})

    def sample(self, clean: NDArray, channel: int = 0, seed: int = 0) -> NDArray:
        """Noise for a clean plane, YX or YXS, in the image's units.

        `channel` counts the channels that have noise.
        """
        key = list(self.samplers)[channel]
        profile = self.blocks.sets[key].profile
        planes = np.moveaxis(np.atleast_3d(clean), -1, 0)
        if np.ndim(clean) not in (2, 3) or len(planes) != len(key.samples):
            raise GCBDError(f"Pass one plane with {len(key.samples)} samples along its last axis.")
        sigma = profile.sigma(profile.units.convert(planes)[None])
        noise = (sigma * self.samplers[key].draw(sigma, np.random.default_rng(seed)))[0]
        return (np.moveaxis(noise, 0, -1) * profile.units.scale).reshape(np.shape(clean))

    def preview(self) -> tuple[NDArray, NDArray]:
        """Real and generated noise of the first channel, each divided by its sigma."""
        key, sampler = next(iter(self.samplers.items()))
        real, level = self.blocks.sets[key].examples
        rng = np.random.default_rng(0)
        sigma = self.blocks.sets[key].profile.sigma(rng.choice(level, 36))[..., None, None]
        fake = sampler.draw(sigma + np.zeros(real.shape[1:], np.float32), rng)
        return side_by_side(real, fake - fake.mean((2, 3), keepdims=True))


@falls_back("noise")
def train_noise_model(
    blocks: Blocks,
    kind: str = "gan",
    *,
    preset: Preset | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> NoiseModel:
    """Fit a model that draws new noise like that in the blocks.

    Parameters
    ----------
    kind
        "gan"; "gmm", independent pixels from a Gaussian mixture; or "blocks", the blocks alone.
    preset
        Left out, the one that the blocks were extracted with.

    Examples
    --------
    >>> noise = gcbd.train_noise_model(blocks)  # doctest: +SKIP
    """
    if not isinstance(blocks, Blocks):
        raise GCBDError("train_noise_model takes the result of extract_blocks. Call that first.")
    if kind not in KINDS:
        raise GCBDError(f"There is no noise model {kind!r}. Choose one of {', '.join(KINDS)}.")
    settings, seed = settings_for(preset, blocks.settings), checked_seed(seed)
    method, steps = method_for(settings), settings.gan_steps if kind == "gan" else 1
    monitor = Monitor("noise", progress, stop, total=steps * len(blocks.sets), sure=0)
    run = Run(choose_device(device), monitor)
    if kind == "gan":
        monitor.note(method.forecast(list(blocks.sets.values()), run, with_gan=True))

    def sampler_for(channel: Channel, found: BlockSet) -> Sampler:
        if kind == "gan" and channel not in blocks.known:
            return method.train_gan(found, seed, run)
        monitor.skip(steps)
        if kind == "gmm":
            return GaussianMixture.fit(found.examples[0], np.random.default_rng(seed))
        return BareBlocks.of(found) if kind == "blocks" else untrained(found)

    samplers = {channel: sampler_for(channel, found) for channel, found in blocks.sets.items()}
    return NoiseModel(kind, samplers, blocks, settings, run.checkpoints)
