"""Small images with a known truth."""

import numpy as np
import pytest
from scipy import ndimage

import napari_gcbd as gcbd

BASE = gcbd.Recipe(gan_steps=0, tuning_steps=0)
BRIEF = gcbd.Recipe(gan_steps=2, tuning_steps=3, safeguard=False)
TINY_PAPER = gcbd.Paper(
    d=32,
    h=16,
    s_g=16,
    gamma=0.4,
    gan_steps=2,
    gan_batch=2,
    critic_steps=1,
    depth=3,
    filters=8,
    epochs=2,
    patches_per_epoch=4,
    batch=2,
)


def blobs(shape=(96, 96), seed=0, width=3.0, peak=80.0):
    """Round blobs on a background of 100."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    centres = rng.uniform(0, shape, (1 + y.size // 1500, 2))
    return 100 + peak * sum(
        np.exp(-((y - a) ** 2 + (x - b) ** 2) / (2 * width**2)) for a, b in centres
    )


def noisy(clean, sigma=10.0, seed=0):
    return clean + np.random.default_rng(seed).normal(0, sigma, np.shape(clean))


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def gain_db(result, image, clean):
    return 20 * np.log10(rms(image - clean) / rms(result - clean))


def sigma_at(blocks, levels):
    """The first channel's measured sigma at these levels, in the image's units."""
    profile = next(iter(blocks.sets.values())).profile
    offset, scale = profile.units.offset[0], profile.units.scale[0]
    return profile.curves[0].sigma((np.asarray(levels) - offset) / scale) * scale


def crowded_photons(side=256, seed=0):
    """Photon counts of spots so dense that every block holds some, and their truth."""
    rng = np.random.default_rng(seed)
    clean = 20 + 2_500 * ndimage.gaussian_filter(1.0 * (rng.random((side, side)) < 0.004), 2)
    return rng.poisson(clean) + rng.normal(0, 2, clean.shape), clean


def not_yet(found):
    """Marks a bound that the shipped weights miss. Some lie so near that bf16 may decide."""
    return pytest.mark.xfail(raises=AssertionError, reason=f"the shipped weights give {found}")
