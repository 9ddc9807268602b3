"""A sampler as plain arrays, for the model file."""

from dataclasses import asdict

import numpy as np
import torch
from numpy.typing import NDArray

from napari_gcbd.learning.devices import seeded
from napari_gcbd.noise.generator import NoiseGAN, Refiner
from napari_gcbd.noise.moments import MomentMatched
from napari_gcbd.noise.sampler import BareBlocks, GaussianMixture, Sampler

_MOST_BLOCK_VALUES = 2**17


def to_arrays(sampler: Sampler) -> tuple[str, dict[str, NDArray]]:
    """The sampler's kind and its numbers."""
    sampler = sampler.storable()
    if isinstance(sampler, BareBlocks):
        every = 1 + sampler.blocks.size // _MOST_BLOCK_VALUES
        return "blocks", {"blocks": sampler.blocks[::every], "mean": np.array([sampler.mean_sigma])}
    if isinstance(sampler, GaussianMixture):
        return "gmm", asdict(sampler)
    if isinstance(sampler, MomentMatched):
        return "moments", asdict(sampler)
    assert isinstance(sampler, NoiseGAN)
    state = {} if sampler.refiner is None else sampler.refiner.state_dict()
    weights = {f"refiner.{name}": weight.cpu().numpy() for name, weight in state.items()}
    others = {k: getattr(sampler, k) for k in ("sigma_range", "offset", "gain")}
    return "gan", to_arrays(sampler.start)[1] | weights | others


def from_arrays(kind: str, arrays: dict[str, NDArray]) -> Sampler:
    if kind == "blocks":
        return BareBlocks(arrays["blocks"], arrays["mean"][0])
    if kind == "gmm":
        return GaussianMixture(**arrays)
    start = MomentMatched(arrays["power"], arrays["typical_sigma"], arrays["tables"])
    if kind == "moments":
        return start
    refiner = None
    if "refiner.mixing" in arrays:
        with seeded(0):
            refiner = Refiner(len(start.power))
        names = refiner.state_dict()
        refiner.load_state_dict({name: torch.tensor(arrays[f"refiner.{name}"]) for name in names})
    return NoiseGAN(start, refiner, arrays["sigma_range"], arrays["offset"], arrays["gain"])
