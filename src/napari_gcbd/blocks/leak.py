"""Taking faint scene out of the blocks' spectrum.

Even the smoothest blocks hold some scene at low frequencies, and a denoiser told that it is noise
erases it. Noise is the same in every block and scene is not, so a small network, trained on
simulations, reads from the spread of each band's power how much of it is noise.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks import bands, reader, texture
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile import RADIUS, from_opponent, standardise, to_opponent
from napari_gcbd.blocks.quantiles import quantile

# The least that noise's share of the blocks might be: from no trust in its shape, to full. Scene
# is seldom white; and in colour it shows clearly, since it is the same in R, G and B.
_TRUST_IF_WHITE, _TRUST_IF_CORRELATED, _TRUST_IN_COLOUR = (0.1, 0.25), (0.3, 0.55), (0.03, 0.08)
# Shading fills the lowest frequencies of any image, and does no harm.
JUDGED = (bands.BAND_SIZES * bands.pool(1.0 * (RADIUS >= 2))).ravel()[1:]
_BELOW_TEXTURE = 0.1  # of the finest band, where it has proved to hold texture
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
    others = np.log([*quantile(rest, _QUANTILES), *by_rank] / measured)
    z = to_opponent(examples).astype(np.float64)
    z /= z.std((0, 2, 3), keepdims=True) + 1e-9
    scalars = [
        np.arange(len(measured)) > 0,  # a colour difference
        np.full(len(measured), np.log(min(len(pure), 300)) / 3),
        np.arcsinh((z**2 * z).mean((0, 2, 3))),
        np.log1p(((z**2) ** 2).mean((0, 2, 3))),
    ]
    features = np.hstack([shape, np.log(pure / measured).mean(0), *others, np.transpose(scalars)])
    return features.clip(-10, 10).astype(np.float32), measured


def noise_share(features: NDArray) -> tuple[NDArray, float]:
    """The share of each band's power that is noise, and the least that the whole might be."""
    shares = np.exp(-reader.read("bands", len(features), features))
    by_band = np.pad(shares[:, :-1], ((0, 0), (1, 0)), constant_values=1)
    return by_band.reshape(-1, bands.BANDS, bands.BANDS), float(shares[0, -1])


def is_correlated(spectrum: NDArray) -> bool:
    """Whether neighbours share their noise, other than through banding."""
    power = bands.pool(spectrum[0])
    return bool(power[2, 2] > 3 * power[-1, -1])


def is_processed_colour(spectrum: NDArray) -> bool:
    return len(spectrum) == 3 and is_correlated(spectrum)


def _least_noise(power: NDArray, share: NDArray) -> NDArray:
    """The shares that leave white noise no stronger than the finest band allows."""
    finest = bands.pool(power * share)[:, -1:, -1:] * np.minimum(1, 5 * share[:, -1:, -1:])
    return np.minimum(share, finest / power)


def without_scene(chosen: BlockSet, ranked: BlockSet, textured: bool = False) -> BlockSet:
    """The chosen blocks, with each band scaled down to the noise's share of it.

    Where even the smoothest blocks are mostly scene, neither correlation nor a rise with level can
    be told from it. The noise is then taken to be the least that fits: white, and even.
    """
    power = chosen.profile.spectrum
    share, least = noise_share(evidence(chosen, ranked)[0])
    share = bands.unpool(share)
    trust = _TRUST_IF_CORRELATED if is_correlated(power * share) else _TRUST_IF_WHITE
    doubt = np.interp(least, _TRUST_IN_COLOUR if len(power) == 3 else trust, (1, 1.0 * textured))
    # Within a band, scene lies where the power is highest, so that is where most is taken.
    share *= np.minimum(bands.unpool(bands.pool(power)) / power, 1 / share) ** (1 - share)
    least_noise = _least_noise(power, share) * (_BELOW_TEXTURE if textured else 1)
    # Where brightness is mostly noise, so is colour, whose blotches the network takes for scene.
    share[1:] **= np.interp(least, (0.03, 0.15), (1, 0))
    share = share ** (1 - doubt) * least_noise**doubt
    sigma = chosen.profile.sigma(chosen.level)[..., None, None]
    coefficients = bands.dct2(to_opponent(chosen.noise / sigma)) * np.sqrt(share, dtype="f4")
    noise = from_opponent(bands.idct2(coefficients)) * sigma
    noise *= texture.noise_amplitude(chosen, ranked)[..., None, None] ** (1 - doubt)
    if doubt:
        size = noise.std((2, 3), keepdims=True) + 1e-12
        noise *= np.minimum(1, quantile(size[chosen.pure], 0.25) / size) ** doubt
    return replace(chosen, noise=noise, scene_doubt=float(doubt))
