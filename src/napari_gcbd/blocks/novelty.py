"""Whether the blocks show a noise that the base weights do not know, so that training may pay.

The base weights know Gaussian and shot noise, and are told its power in 49 bands. Each test here
looks for something that this leaves out.
"""

import numpy as np

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.contrasts import kurtoses
from napari_gcbd.signal import bands

_FINE_SPECTRUM_DB = 0.1  # the least improvement that fine-tuning keeps
# Real photomultipliers and interpolated noise give up to 1.3, and Laplace's distribution gives 2.
_TAILS = 1.5
# Over the root of the blocks' number: what chance and faint structure added in small noisy crops.
_BY_CHANCE = 5.0
# Lines with a fifth of the pixels' variance. Even at equal variance, training adds only 0.1 dB.
_BANDING = 4.0


def novelty(blocks: BlockSet) -> str:
    """In words; empty if training is not worth its time."""
    profile = blocks.profile
    if profile.may_hold_detail:  # so do the blocks, and it would be learned as noise
        return ""
    # A camera's processing follows the picture, so its blocks say little of its noise elsewhere.
    # Training on them lost up to 0.4 dB on real photographs, and added 0.1 at most.
    if len(profile.curves) == 3 and profile.is_correlated:
        return ""
    if _banding(blocks) > _BANDING:
        return "banding"
    if _fine_spectrum_db(blocks) > _FINE_SPECTRUM_DB:
        return "a pattern"
    if _tails(blocks) > _TAILS:
        return "outliers"
    return ""


def _tails(blocks: BlockSet) -> float:
    """The factor by which any of the `kurtoses` lies outside that of shot noise.

    Counts of mean λ have a kurtosis of 3 + 1/λ, where 1/λ is the square of the curve's slope over
    sigma. An amplifier with exponential gains, the worst that is common, makes that term thrice.
    """
    examples, level = blocks.examples
    shot = np.mean((blocks.profile.slope(level) / blocks.profile.sigma(level)) ** 2)
    kurtosis = kurtoses(examples)
    heavy = kurtosis.max() / (3 + 3 * shot) - _BY_CHANCE / len(examples) ** 0.5
    return max(heavy, 3 / kurtosis[0])


def _banding(blocks: BlockSet) -> float:
    """The power of whole rows or columns, over that of the frequencies beside them."""
    power = blocks.profile.spectrum[0]
    return max(np.median(axis[0] / axis[1]) for axis in (power, power.T))


def _fine_spectrum_db(blocks: BlockSet) -> float:
    """How much better the noise can be predicted from its peaks than from its bands' means.

    A steady fall with frequency is no peak: the base weights infer it from the bands.
    """
    spectrum = blocks.profile.spectrum.copy()
    spectrum[:, 0, 0] = spectrum.max()  # a block lacks its mean
    peaks = spectrum / np.minimum.accumulate(np.minimum.accumulate(spectrum, 1), 2)
    return 10 * np.log10(bands.unpool(bands.pool(peaks)) / peaks).mean()
