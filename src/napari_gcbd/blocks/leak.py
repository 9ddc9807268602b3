"""Taking faint scene out of the blocks' spectrum.

Even the smoothest blocks hold some scene at low frequencies, and a denoiser told that it is noise
erases it. Noise is the same in every block and scene is not, so a small network, trained on
simulations, reads from the spread of each band's power how much of it is noise.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile import from_opponent, standardise, to_opponent

WEIGHTS = Path(__file__).with_name("leak.safetensors")
_QUANTILES = (0.1, 0.3, 0.6, 0.9)


def band_powers(blocks: NDArray) -> NDArray:
    """(n, samples, 16, 16) blocks to (n, samples, 48) opponent band powers, without the mean's."""
    power = bands.pool(bands.dct2(to_opponent(blocks)) ** 2)
    return power.reshape(*power.shape[:2], -1)[..., 1:] + 1e-6


def evidence(chosen: BlockSet, every: BlockSet) -> tuple[NDArray, NDArray]:
    """What the network reads for each opponent channel, and the band powers that it corrects."""
    pure = band_powers(chosen.examples[0])
    thin = slice(None, None, len(every) // 4_000 | 1)
    rest = band_powers(standardise(every.noise[thin], every.level[thin], chosen.profile.curves))
    measured = pure.mean(0)
    shape = np.log(measured / np.exp(np.log(measured).mean(1, keepdims=True)))
    spread = np.log(np.quantile(rest, _QUANTILES, axis=0) / measured)
    parts = [shape, np.log(pure / measured).mean(0), *spread]
    colour = np.arange(len(measured))[:, None] > 0
    count = np.full(colour.shape, np.log(len(pure)) / 3)
    return np.hstack([*parts, colour, count]).clip(-10, 10).astype(np.float32), measured


@cache
def _layers() -> list[tuple[NDArray, NDArray]]:
    weights = load_file(WEIGHTS)
    return [(weights[f"{i}.weight"], weights[f"{i}.bias"]) for i in range(0, len(weights), 2)]


def noise_share(features: NDArray) -> NDArray:
    """The share of each band's power that is noise, as (samples, 7, 7)."""
    for weight, bias in _layers():
        features = np.maximum(features @ weight.T.astype("f4") + bias, 0)
    return np.exp(-np.pad(features, ((0, 0), (1, 0)))).reshape(-1, bands.BANDS, bands.BANDS)


def without_scene(chosen: BlockSet, every: BlockSet) -> BlockSet:
    """The chosen blocks, with each band scaled down to the noise's share of it."""
    share = noise_share(evidence(chosen, every)[0])[:, bands.BAND_OF][:, :, bands.BAND_OF]
    sigma = chosen.profile.sigma(chosen.level)[..., None, None]
    coefficients = bands.dct2(to_opponent(chosen.noise / sigma)) * np.sqrt(share)
    noise = from_opponent(bands.DCT.T @ coefficients @ bands.DCT) * sigma
    return replace(chosen, noise=noise.astype(np.float32))
