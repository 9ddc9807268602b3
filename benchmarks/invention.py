"""Does the result show what is not there? Errors are in sigmas of the input's noise.

python benchmarks/publish.py invention.false_structure invention.amplitudes
"""

from collections.abc import Callable, Iterator

import numpy as np
from data import header, quiet, row, simulated, verdict
from faint_sources import SKY, Field, Source, galaxy, small_cell, star, trail
from scipy import ndimage, signal

import napari_gcbd as gcbd

_SIGMA = 10.0
_MILLIONS, _TISSUES = 4, 8  # scenes: false objects are so rare that one often has none


def denoised(image: np.ndarray | gcbd.Planes, preset: str = "standard") -> np.ndarray:
    return gcbd.denoise(image, preset=preset, verdict=False, progress=quiet)


def _smooth(rng: np.random.Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=shape), width)
    return field / field.std()


def _places(found: np.ndarray) -> float:
    """In a million pixels."""
    return ndimage.label(found, np.ones((3, 3)))[1] * 1e6 / found.size


def false_spots(error: np.ndarray) -> float:
    return _places(np.abs(error) > 0.3)


def false_lines(error: np.ndarray) -> float:
    """Where the error, less its blur of 1.5 pixels, averages over 0.1 along 17 pixels."""
    fine, found = error - ndimage.gaussian_filter(error, 1.5), np.zeros(error.shape, bool)
    for angle in np.arange(24) * np.pi / 24:
        line = np.zeros((17, 17))
        at = np.rint(8 + np.outer((np.sin(angle), np.cos(angle)), np.arange(-8, 9))).astype(int)
        np.add.at(line, tuple(at), 1 / 17)
        found |= np.abs(signal.fftconvolve(fine, line, "same")) > 0.1
    return _places(found)


def dim_tissue(rng, photons: float, width: float, memory: float, side: int = 640):
    """Round shapes and no line anywhere, through an amplifier that remembers along the row."""
    truth = (photons + 0.21 * np.sqrt(photons) * _smooth(rng, (side, side), width)).clip(0.1)
    noise = signal.lfilter([1], [1, -memory], rng.poisson(truth) - truth)
    return truth + noise * np.sqrt(1 - memory**2), truth


def _stars(rng, side: int, width: float, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places, (y, x) = rng.uniform(8, side - 8, (len(peaks), 2)), np.indices((side, side))
    shapes = np.array([np.exp(-((y - a) ** 2 + (x - b) ** 2) / (2 * width**2)) for a, b in places])
    return np.tensordot(peaks, shapes, 1), shapes


def stacked_noise(rng, side: int, subs: int) -> np.ndarray:
    """Of frames that were demosaiced, moved and turned before their mean was taken."""
    wide, total = side + 32, np.zeros((side, side, 3))
    y, x = np.indices((wide, wide)) % 2
    sites = y > x, y == x, y < x
    for _ in range(subs):
        raw, angle, step = rng.normal(size=y.shape), rng.normal(0, 1.5), rng.normal(0, 3, 2)
        for colour, site in enumerate(sites):
            near = np.outer([1, 2, 1], [1, 2, 1]) / 4
            near = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4 if colour == 1 else near
            moved = ndimage.shift(ndimage.convolve(raw * site, near), step)
            total[..., colour] += ndimage.rotate(moved, angle, reshape=False)[16:-16, 16:-16]
    return total / total.std()


def _tint(light: np.ndarray, shapes: np.ndarray) -> float:
    """Of white stars: the root mean square of each colour's amplitude over their mean, less 1."""
    amplitudes = np.tensordot(shapes, light, 2)
    grey = amplitudes.mean(1, keepdims=True)
    return float(np.sqrt(np.sum((amplitudes - grey) ** 2) / np.sum(3 * grey**2)))


def _scores(noisy: np.ndarray, truth: np.ndarray, measure: Callable) -> list[float]:
    """Of the best blur, and of `quick` and `standard`."""
    results = simulated("", noisy, truth).best_blur(), denoised(noisy, "quick"), denoised(noisy)
    return [measure((result - truth) / np.std(noisy - truth)) for result in results]


def _cases() -> Iterator[tuple[str, str, float, float, float, float]]:
    rng, flat = np.random.default_rng(1), np.ones((1024, 1024))
    noises = (
        ("White noise", SKY * flat, lambda truth: rng.normal(truth, _SIGMA)),
        ("Five photons", 5 * flat, lambda truth: 1.0 * rng.poisson(truth)),
    )
    for name, truth, draw in noises:
        scores = np.mean([_scores(draw(truth), truth, false_spots) for _ in range(_MILLIONS)], 0)
        yield name, "Spots over 0.3 σ in a million pixels", *scores, 12
    for settings in ((2, 3.5, 0.35), (6, 5, 0), (1, 2.8, 0.2)):
        name = "Dim tissue: {:g} photons, {:g} pixels".format(*settings)
        scores = [_scores(*dim_tissue(rng, *settings), false_lines) for _ in range(_TISSUES)]
        yield name, "False lines in a million pixels", *np.mean(scores, 0), 0
    for subs, width in ((6, 1.7), (16, 1.3)):
        light, _ = _stars(rng, 320, width, np.geomspace(2.5, 150, 18))
        truth, sky = SKY + np.stack([light] * 3, -1), ndimage.maximum_filter(light, 13) < 0.02

        def detail(error: np.ndarray, sky: np.ndarray = sky) -> float:
            return np.std((error - ndimage.gaussian_filter(error, 4, axes=(0, 1)))[sky])

        scores = _scores(truth + stacked_noise(rng, 320, subs), truth, detail)
        yield f"A colour stack of {subs}", "The sky's error less its blur of 4, σ", *scores, 0.03
    field = Field(star(3.2), rng, 640)
    truth, radius = SKY + field.light(20, _SIGMA), field.joined(np.hypot(field.u, field.v))
    collar = (radius >= 4) & (radius <= 7)
    scores = _scores(rng.normal(truth, _SIGMA), truth, lambda error: np.std(error[collar]))
    yield "Stars of S/N 20", "The error 4 to 7 pixels away, σ", *scores, 0.12


def false_structure() -> None:
    header("Scene", "Measure", "Best blur", "`quick`", "**`standard`**", "Target", "")
    for name, measure, *scores, target in _cases():
        digits = 3 if "σ" in measure[-1] else 1
        cells = (f"{score:.{digits}f}" for score in scores)
        row(name, measure, *cells, f"≤ {target:g}", verdict(scores[-1] <= target))


def white_stars() -> None:
    """A star's tint is how far its three amplitudes lie from their mean."""
    rng, side = np.random.default_rng(2), 384
    header("Tint of white stars", "Peak, σ", "Input", "Best blur", "GCBD")
    for peak in (1, 2, 4):
        light, shapes = _stars(rng, side, 2.0, np.full(60, peak))
        truth = SKY + np.stack([light] * 3, -1)
        noisy = truth + stacked_noise(rng, side, 8)
        images = noisy, simulated("", noisy, truth).best_blur(), denoised(noisy)
        row("A colour stack", peak, *(f"{_tint(a - SKY, shapes):.0%}" for a in images))
    y, x = np.indices((side, side)) % 2
    sites = np.stack([y > x, y == x, y < x], -1) / np.array([1, 2, 1])
    for peak in (1, 2, 4):
        light, shapes = _stars(rng, side, 2.5, np.full(60, peak))
        noisy = rng.normal(SKY + light)
        blurred = np.empty_like(noisy)
        for at in (np.s_[a::2, b::2] for a in (0, 1) for b in (0, 1)):
            blurred[at] = simulated("", noisy[at], SKY + light[at]).best_blur()
        images = noisy, blurred, denoised(gcbd.Planes(noisy, mosaic=True))
        tints = (_tint((a - SKY)[..., None] * sites, shapes) for a in images)
        row("A raw mosaic", peak, *(f"{tint:.0%}" for tint in tints))


def _kept(source: Source, snr: float, seed: int, hills: float = 0) -> tuple[float, float]:
    """By the best blur and by the result, as shares of the input's matched amplitude.

    The ground has smooth `hills` of so many sigmas.
    """
    rng = np.random.default_rng([seed, 2])
    field = Field(source, rng, min(14 * source.cell, 720))
    light = field.light(snr, _SIGMA)
    ground = SKY + hills * _SIGMA * _smooth(np.random.default_rng(seed), light.shape, 12)
    noisy = rng.normal(truth := ground + light, _SIGMA)
    images = noisy, simulated("", noisy, truth).best_blur(), denoised(noisy)
    before, *after = (np.sum(field.cut(image - ground) * field.profiles) for image in images)
    return after[0] / before, after[1] / before


def amplitudes() -> None:
    cases = [(f"Star or spot, FWHM {fwhm:g}", star(fwhm), 7) for fwhm in (1.8, 3.2, 6)]
    cases += [(f"Cell, radius {radius}", small_cell(radius), 7) for radius in (4, 7)]
    cases += [("Inclined disc, scale 2.5", galaxy(2.5), 7)]
    cases += [("Line, 32 × 2.5", trail(32, 2.5), 14), ("Arc, 64 × 3.5", trail(64, 3.5, 60), 20)]
    header("Matched amplitude", "S/N", "Bright", "Dark", "On a nebula", "")
    for seed, (name, source, snr) in enumerate(cases):
        kept = [_kept(source, sign * snr, seed) for sign in (1, -1)]
        kept.append(_kept(source, snr, seed, hills=2))
        met = all(0.93 <= ours <= 1.05 for _, ours in kept)
        row(name, snr, *(f"{ours:.0%} ({blur:.0%})" for blur, ours in kept), verdict(met))
