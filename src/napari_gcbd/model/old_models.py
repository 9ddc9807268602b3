"""Bringing an older model to today's format: as it loads, and when a stack first needs it."""

import hashlib
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from napari_gcbd.blocks.profile.curve import UNREAD
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.denoiser.tuning import fine_tune
from napari_gcbd.learning.fallback import run_stage
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.network.base import base_network, name_of
from napari_gcbd.learning.network.unet import UNet
from napari_gcbd.noise import storing
from napari_gcbd.noise.moments import DOUBLINGS, KNOTS, MomentMatched, fourier_power
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.options import RunOptions
from napari_gcbd.presets import Recipe
from napari_gcbd.progress import Monitor
from napari_gcbd.signal import bands

Entry = dict[str, Any]
Arrays = dict[str, NDArray]
UNCHANGED_SINCE = 6  # the first format whose arrays, and so fingerprint, stay as they are
_GUESSED = 0.3  # an uncertainty at which matching takes a level for one that the model has not seen

_ADDED_IN_6 = ("_far.", "pooling.", "_mix.", "_beside.", "_pattern.")  # in the names of layers
_RECIPE, _SCENES = Recipe(), 40
_tuned_again = WeakKeyDictionary[nn.Module, nn.Module]()


def is_intact(description: Entry, parts: list[Arrays], checksum: str) -> bool:
    """Format 1 has no checksum, but its fingerprint is of all its arrays."""
    if description["format"] > 1:
        return checksum == description["checksum"]
    named = (name.encode() + a.tobytes() for part in parts for name, a in sorted(part.items()))
    return hashlib.sha256(b"".join(named)).hexdigest()[:12] == description["fingerprint"]


def migrated(description: Entry, entry: Entry, arrays: Arrays) -> tuple[Entry, Arrays]:
    """Of one channel."""
    version = description["format"]
    if version < 2:
        entry, arrays = _with_sampler(entry, arrays)
    if version < 4:
        arrays = arrays | _for_matching(arrays, len(entry["samples"]))
    if version < 6 and entry["network"]["kind"] == "unet":
        entry, arrays = _with_neighbours(entry, arrays)
    return entry | {"basis": "sure"} if version < 7 else entry, arrays


def _with_neighbours(entry: Entry, arrays: Arrays) -> tuple[Entry, Arrays]:
    """Until format 6 a second network, the merger, mixed planes. Without one, none borrowed.

    Shipped weights give way to today's. Fine-tuned ones stay, and their new layers are zero.
    """
    samples, options = len(entry["samples"]), entry["options"]
    weights = {n.removeprefix("network."): a for n, a in arrays.items() if n.startswith("network.")}
    if name_of(weights):
        weights = {name: w.numpy() for name, w in base_network(samples).state_dict().items()}
    else:
        with torch.device("meta"):
            layers = UNet.for_weights(samples, weights).state_dict()
        added = (name for name in layers if any(part in name for part in _ADDED_IN_6))
        weights |= {name: np.zeros(layers[name].shape, np.float32) for name in added}
        borrowed = any(name.startswith("merger.") for name in arrays)
        options = options | {"neighbours": "unlearned" if borrowed else "never"}
    return entry | {"options": options}, arrays | {f"network.{n}": w for n, w in weights.items()}


def network_for_stacks(
    denoiser: ChannelDenoiser, sampler: Sampler, seed: int, options: RunOptions
) -> nn.Module:
    """For one whose neighbours are "unlearned". It is tuned once, and is the same for any stack."""
    if denoiser.network not in _tuned_again:
        monitor = options.monitor("denoiser")
        monitor.note(
            "This model is from an earlier version, so it is tuned again for stacks, from its "
            "saved noise. That can take minutes each time it is opened: a new fit spares them."
        )
        tune = partial(_tuned, denoiser.profile, sampler, seed, options)
        _tuned_again[denoiser.network] = run_stage(tune, options.device, monitor)
    return _tuned_again[denoiser.network]


def _tuned(
    profile: NoiseProfile, sampler: Sampler, seed: int, options: RunOptions, device: torch.device
) -> UNet:
    """Procedural scenes at the curve's levels stand for a first pass over the user's images."""
    monitor = Monitor("denoiser", total=_RECIPE.tuning_steps, **options.hooks)
    pairs, network = Pairs(profile, sampler, seed, device), base_network(len(profile.curves))
    ends = [np.quantile(curve.levels, (0.1, 0.9)) for curve in profile.curves]
    low, high = np.transpose(ends)[..., None, None]
    scenes = content.scenes(pairs.rng, _SCENES, len(profile.curves), monitor)
    passed = [(low + (high - low) * scene).astype(np.float32) for scene in scenes]
    fine_tune(network.to(device), pairs, passed, [], _RECIPE, Run(device, monitor))
    return network.cpu()


def _with_sampler(entry: Entry, arrays: Arrays) -> tuple[Entry, Arrays]:
    """Format 1 holds only the spectrum, so its noise is taken to be Gaussian."""
    spectrum = arrays["spectrum"]
    unbent = np.tile(KNOTS, (len(spectrum), DOUBLINGS + 1, 1))
    gaussian = MomentMatched(fourier_power(spectrum), np.ones((len(spectrum), 1, 1)), unbent)
    kind, numbers = storing.to_arrays(gaussian)
    sampler = {f"sampler.{name}": array for name, array in numbers.items()}
    return entry | {"sampler": kind, "options": {}}, arrays | sampler


def _for_matching(arrays: Arrays, samples: int) -> Arrays:
    """Formats 2 and 3 hold the tails and the variance at each level, from an older estimator."""
    unread = np.full((samples, bands.BANDS, bands.BANDS), UNREAD)
    new: Arrays = {"spectrum_uncertainty": unread}
    for s in range(samples):
        levels, variances = arrays[f"curve.{s}"]
        # Where nothing bright was smooth, that estimator went on flat from the background, at 0.
        guessed = (variances[-1] == variances[-2]) & (levels > 3 * np.sqrt(variances))
        new[f"uncertainty.{s}"] = np.where(guessed, _GUESSED, UNREAD)
        new[f"tails.{s}"] = np.full(len(levels), np.nan)
        if (read_at := arrays.get(f"reading.{s}.level")) is None:
            continue
        tails, variance = (arrays[f"reading.{s}.{name}"] for name in ("tails", "variance"))
        new[f"tails.{s}"] = np.interp(levels, read_at, tails)
        if len(levels) == 2:  # the paper's flat curve: only this reading says what the noise is
            knots = np.r_[read_at[0] - 1, read_at, read_at[-1] + 1]
            new[f"read.curve.{s}"] = np.stack([knots, np.pad(variance, 1, "edge")])
            new[f"read.tails.{s}"] = np.pad(tails, 1, "edge")
            new[f"read.uncertainty.{s}"] = np.full(len(knots), UNREAD)
            new["read.spectrum_uncertainty"] = np.full_like(unread, np.inf)
            new |= {f"read.{name}": arrays[name] for name in ("offset", "scale", "spectrum")}
    return new
