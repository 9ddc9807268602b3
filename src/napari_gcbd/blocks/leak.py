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
from napari_gcbd.blocks.profile import RADIUS, from_opponent, standardise, to_opponent

_MOSTLY_SCENE = (0.35, 0.6)  # noise's share of the blocks: from no trust in its shape to full
_JUDGED = RADIUS >= 2  # shading fills the lowest frequencies of any image, and does no harm
_QUANTILES = (0.15, 0.5)
_RANKS = ((0, 0.07), (0.2, 0.4), (0.4, 0.7))


def band_powers(blocks: NDArray) -> NDArray:
    """(n, samples, 16, 16) blocks to (n, samples, 48) opponent band powers, without the mean's."""
    power = bands.pool(bands.dct2(to_opponent(blocks)) ** 2)
    return power.reshape(*power.shape[:2], -1)[..., 1:] + 1e-6


def evidence(chosen: BlockSet, ranked: BlockSet) -> tuple[NDArray, NDArray]:
    """What the network reads for each opponent channel, and the band powers that it corrects."""
    examples = chosen.examples[0]
    pure = band_powers(examples)
    rest = band_powers(standardise(ranked.noise, ranked.level, chosen.profile.curves))
    measured = pure.mean(0)
    shape = np.log(measured / np.exp(np.log(measured).mean(1, keepdims=True)))
    # Noise stays as the surroundings get busier; scene grows with them.
    by_rank = [rest[int(a * len(rest)) : 1 + int(b * len(rest))].mean(0) for a, b in _RANKS]
    others = np.log([*np.quantile(rest, _QUANTILES, axis=0), *by_rank] / measured)
    z = to_opponent(examples).astype(np.float64)
    z /= z.std((0, 2, 3), keepdims=True) + 1e-9
    scalars = [
        np.arange(len(measured)) > 0,  # a colour difference
        np.full(len(measured), np.log(min(len(pure), 300)) / 3),
        np.arcsinh((z**3).mean((0, 2, 3))),
        np.log1p((z**4).mean((0, 2, 3))),
    ]
    features = np.hstack([shape, np.log(pure / measured).mean(0), *others, np.transpose(scalars)])
    return features.clip(-10, 10).astype(np.float32), measured


@cache
def _layers(samples: int) -> list[tuple[NDArray, NDArray]]:
    name = "leak_colour" if samples == 3 else "leak_grey"
    weights = load_file(Path(__file__).with_name(f"{name}.safetensors"))
    return [(weights[f"{i}.weight"], weights[f"{i}.bias"]) for i in range(0, len(weights), 2)]


def noise_share(features: NDArray) -> NDArray:
    """The share of each band's power that is noise, as (samples, 7, 7)."""
    for weight, bias in _layers(len(features)):
        features = np.maximum(features @ weight.T.astype("f4") + bias, 0)
    return np.exp(-np.pad(features, ((0, 0), (1, 0)))).reshape(-1, bands.BANDS, bands.BANDS)


def _unpool(values: NDArray) -> NDArray:
    return values[:, bands.BAND_OF][:, :, bands.BAND_OF]


def _least_noise(power: NDArray, share: NDArray) -> NDArray:
    """The shares that leave white noise no stronger than the finest band allows."""
    finest = bands.pool(power * share)[:, -1:, -1:] * np.minimum(1, 2 * share[:, -1:, -1:])
    return np.minimum(share, finest / power)


def without_scene(chosen: BlockSet, ranked: BlockSet) -> BlockSet:
    """The chosen blocks, with each band scaled down to the noise's share of it.

    Where even the smoothest blocks are mostly scene, neither correlation nor a rise with level can
    be told from it. The noise is then taken to be the least that fits: white, and even.
    """
    power = chosen.profile.spectrum
    share = _unpool(noise_share(evidence(chosen, ranked)[0]))
    doubt = np.interp(np.average(share[0], weights=_JUDGED * power[0]), _MOSTLY_SCENE, (1, 0))
    # Within a band, scene lies where the power is highest, so that is where most is taken.
    share *= np.minimum(_unpool(bands.pool(power)) / power, 1 / share) ** (1 - share)
    share = share ** (1 - doubt) * _least_noise(power, share) ** doubt
    sigma = chosen.profile.sigma(chosen.level)[..., None, None]
    coefficients = bands.dct2(to_opponent(chosen.noise / sigma)) * np.sqrt(share)
    noise = from_opponent(bands.DCT.T @ coefficients @ bands.DCT) * sigma
    size = noise.std((2, 3), keepdims=True) + 1e-12
    noise *= np.minimum(1, np.quantile(size[chosen.pure], 0.25, axis=0) / size) ** doubt
    return replace(chosen, noise=noise.astype(np.float32), scene_doubt=float(doubt))
