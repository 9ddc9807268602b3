"""Images with no smooth part, little noise, or texture like noise: is any made worse?"""

from functools import partial

import numpy as np
from data import clean_images, header, pairs, quiet, row
from scipy import ndimage
from stored import BASE, remembered

import napari_gcbd as gcbd


def _gain(clean: np.ndarray, sigma: float, preset) -> float:
    noisy = clean + np.random.default_rng(1).normal(0, sigma, clean.shape)
    result = gcbd.denoise(noisy, preset=preset, verdict=False, progress=quiet)
    return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((result - clean) ** 2))


def dense_scenes() -> None:
    """From a tenth of the usual noise to ten times it."""
    rng = np.random.default_rng(0)
    crowd = rng.pareto(1.5, (256, 256)) * (rng.random((256, 256)) < 0.1)
    tissue = ndimage.gaussian_filter(rng.standard_normal((256, 256)), 1.5)
    photographs = sorted(clean_images("bsd68"), key=lambda x: np.median(abs(np.diff(x))))
    scenes = {
        "Crowded field": ndimage.gaussian_filter(crowd.clip(max=300), 1.2),
        "Dense tissue": np.exp(0.5 * tissue / tissue.std()),
        "Busiest photograph of BSD68": photographs[-1],
        "Sand, from BSD68": photographs[-10][:256, :256],
    }
    shares = (0.03, 0.3, 3)
    header("Gain in dB; noise over the scene's spread", *map(str, shares))
    for name, clean in scenes.items():
        spread = np.subtract(*np.quantile(clean, (0.84, 0.16))) / 2
        gains = (
            remembered(f"dense_{name}_{share}", partial(_gain, clean, share * spread, "standard"))
            for share in shares
        )
        row(name, *gains)


def nearly_clean() -> None:
    """Many scenes, each alone. What is taken for noise decides this, so none is fine-tuned."""
    header("Gain in dB, base weights", "Images", "Median", "Worst", "Losing over 0.1", "Over 1")
    sets = {
        "BSD68, σ 2.5": (clean_images("bsd68"), 2.5),
        "`train400`, every fourth, σ 2.5": (clean_images("train400")[1::4], 2.5),
        "`cc15` references, σ 2.5": ([1.0 * p.reference[:256, :256] for p in pairs("cc15")], 2.5),
    }
    for name, (images, sigma) in sets.items():
        gains = np.array([_gain(clean, sigma, BASE) for clean in images])
        row(name, len(gains), np.median(gains), gains.min(), sum(gains < -0.1), sum(gains < -1))
