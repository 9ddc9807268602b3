"""Stacks whose meaning lies in how the planes differ: structured illumination, and lifetimes."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from data import BLURS
from scipy import ndimage

from jobs.scoring import Denoise, Score, exposed, lattice, slope, smooth_field

SIDE = 160
FIELDS = {"dense": (16, 0.15), "sparse": (40, 0.03)}  # the cells' spacing, and the ground's light
BINS, PERIOD = 32, 12.5  # of a lifetime's histogram; nanoseconds


def _cells(rng: np.random.Generator, spacing: float) -> np.ndarray:
    """Their labels."""
    labels, (y, x) = np.zeros((SIDE, SIDE), int), np.indices((SIDE, SIDE))
    for number, (row, column) in enumerate(lattice(rng, SIDE, spacing, spacing / 4), 1):
        labels[np.hypot(y - row, x - column) < rng.uniform(3, 7)] = number
    return labels


def _brightness(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    own = rng.uniform(0.4, 1, labels.max() + 1)[labels] * (labels > 0)
    return own * np.exp(0.1 * smooth_field(rng, labels.shape, 1.5))


def _best_blur(noisy: np.ndarray, error) -> np.ndarray:
    """Within each plane."""
    return min((ndimage.gaussian_filter(noisy, (0, w, w)) for w in BLURS), key=error)


def striped(rng: np.random.Generator, field: str, photons: float, phases: int):
    """Three angles. The light without the stripes, the stripes, and where the cells are."""
    (spacing, ground), (y, x) = FIELDS[field], np.indices((SIDE, SIDE))
    labels, period, first = _cells(rng, spacing), rng.uniform(3.5, 5.5), rng.uniform(0, np.pi)
    light = photons * (ground + ndimage.gaussian_filter(_brightness(rng, labels), 1))
    turns = [
        (y * np.sin(angle) + x * np.cos(angle)) / period + phase / phases
        for angle, phase in product(first + np.arange(3) * np.pi / 3, range(phases))
    ]
    return light, 0.25 * light * np.cos(2 * np.pi * np.array(turns)), labels > 0


def stripes(denoise: Denoise, seed: int) -> Iterator[Score]:
    for field, (photons, phases) in product(FIELDS, ((8, 5), (30, 3), (200, 3))):
        rng = np.random.default_rng([seed, photons])
        light, waves, inside = striped(rng, field, photons, phases)
        noisy = exposed(rng, truth := light + waves)
        blur = _best_blur(noisy, lambda a, truth=truth: np.mean((a - truth) ** 2))
        results = [a - a.mean(0) for a in (noisy, blur, denoise(noisy, "TYX"))]
        outside = ~ndimage.binary_dilation(inside, iterations=2)
        for name, where in ("in cells", inside), ("outside", outside):
            depths = [slope(a[:, where], waves[:, where]) for a in results]
            case, met = f"{field.title()} cells, {photons} photons", abs(depths[2] - 1) <= 0.15
            yield Score(case, f"Depth {name}", *depths, met, ".0%")


def _phasors(histograms: np.ndarray) -> np.ndarray:
    return np.tensordot(np.exp(2j * np.pi * np.arange(BINS) / BINS), histograms, 1)


def decaying(rng: np.random.Generator, photons: float) -> tuple[np.ndarray, np.ndarray, complex]:
    """The histograms, the cells' labels, and the phasor of the laser's pulse."""
    labels, time = _cells(rng, 16), np.arange(BINS)[:, None, None]
    lifetimes = rng.uniform(1, 4, labels.max() + 1)[labels] * BINS / PERIOD
    decays = np.exp(-((time - 3) % BINS) / lifetimes)
    decays *= photons * (0.05 + _brightness(rng, labels)) / decays.sum(0)
    light = ndimage.gaussian_filter(decays, (0.6, 0.8, 0.8), mode="wrap")
    return light, labels, _phasors(time == 3).item()


def lifetimes(denoise: Denoise, seed: int) -> Iterator[Score]:
    for photons in (10, 50, 500):
        rng = np.random.default_rng([seed, photons])
        light, labels, pulse = decaying(rng, photons)
        inside, numbers = ndimage.binary_erosion(labels), np.unique(labels)[1:]

        def phase_lifetime(phasors: np.ndarray, pulse: complex = pulse) -> np.ndarray:
            return np.tan(np.angle(phasors / pulse).clip(0, 1.4))

        def error(stack: np.ndarray, light=light, inside=inside) -> float:
            found, true = (phase_lifetime(_phasors(a))[inside] for a in (stack, light))
            return float(np.median(np.abs(found / true - 1)))

        def of_cells(stack: np.ndarray, labels=labels, numbers=numbers) -> np.ndarray:
            return phase_lifetime(
                np.array([_phasors(stack[:, labels == n].sum(1)) for n in numbers])
            )

        noisy, true = exposed(rng, light), of_cells(light)
        results = noisy, _best_blur(noisy, error), denoise(noisy, "TYX")
        case, short = f"{photons} photons in all", true < np.median(true)
        for name, which in ("Short", short), ("Long", ~short):
            shares = [of_cells(a)[which].mean() / true[which].mean() for a in results]
            yield Score(case, f"{name} ones", *shares, abs(shares[2] - 1) <= 0.05, ".0%")
        yield Score(case, "A pixel's error", *map(error, results), form=".0%")
