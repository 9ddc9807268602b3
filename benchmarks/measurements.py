"""What the input can measure, does the result keep? Each figure is a share of the input's."""

import numpy as np
from data import header, pairs, quiet, row, simulated, verdict
from faint_sources import SKY, Field, Source, galaxy, small_cell, star, trail
from scipy import ndimage
from stored import BASE

import napari_gcbd as gcbd

SIGMA = 10.0
NOISES = ("white", "photons", "correlated")
_PHOTONS, _BLUR = 2.0, 0.7  # a pixel of sky; the width over which correlated noise is shared


def denoised(image: np.ndarray, axes: str | None = None, **options) -> np.ndarray:
    return gcbd.denoise(image, axes, preset=BASE, verdict=False, progress=quiet, **options)


def exposure(field: Field, snr: float, noise: str, rng: np.random.Generator):
    """The noisy image, the sources' light and the sky."""
    if noise == "photons":
        light = field.light(snr, np.sqrt(_PHOTONS))
        return 1.0 * rng.poisson(_PHOTONS + light), light, _PHOTONS
    blur = _BLUR if noise == "correlated" else 0
    light = field.light(snr, SIGMA, blur)
    grain = ndimage.gaussian_filter(rng.normal(0, SIGMA, light.shape), blur)
    return SKY + light + grain, light, SKY


def _source_row(name: str, source: Source, snr: float, noise: str, seed: int) -> None:
    rng = np.random.default_rng([seed, 1])
    field = Field(source, rng, min(12 * source.cell, 900))
    noisy, light, sky = exposure(field, snr, noise, rng)
    pair = simulated(name, noisy, sky + light)
    result, blur = denoised(noisy), pair.best_blur()
    before, after, blurred = (field.measure(image - sky) for image in (noisy, result, blur))
    limits = {"flux": 0.05 if "ellipticity" in before else 0.1, "width": 0.1}
    if snr >= 15 and "disc" in name:
        limits["ellipticity"] = 0.15
    cells = [
        f"{after[key] / before[key]:.0%} ({blurred[key] / before[key]:.0%})"
        if key in limits
        else ""
        for key in ("flux", "width", "ellipticity")
    ]
    met = all(abs(after[key] / before[key] - 1) <= limit for key, limit in limits.items())
    gains = f"{pair.gain(result):.1f} ({pair.gain(blur):.1f})"
    row(name, noise, snr, len(field.profiles), *cells, gains, verdict(met))


def sources() -> None:
    cases = [(f"Star, FWHM {w:g}", star(w), 7, "white") for w in (1.2, 1.8, 2.6, 4, 10, 18)]
    cases += [("Star, FWHM 3.5", star(3.5), 7, noise) for noise in NOISES[1:]]
    cases += [(f"Cell, radius {r}", small_cell(r), 7, "photons") for r in (4, 7)]
    cases += [
        (f"Inclined disc, scale {scale:g}", galaxy(scale, ratio), snr, noise)
        for scale, ratio, snr, noise in (
            (2.5, 0.35, 7, "white"),
            (1.5, 0.5, 15, "white"),
            (2.5, 0.35, 15, "correlated"),
            (4.5, 0.5, 15, "white"),
            (2.5, 0.5, 25, "white"),
        )
    ]
    cases += [("Arc, 50 × 3.5", trail(50, 3.5, 100), snr, "white") for snr in (7, 9, 14)]
    cases += [("Trail, 80 × 2.5", trail(80, 2.5), snr, "white") for snr in (7, 10, 14)]
    header("Source", "Noise", "S/N", "Number", "Flux", "Width", "Ellipticity", "Gain, dB", "")
    for seed, case in enumerate(cases):
        _source_row(*case, seed)


def lattices() -> None:
    """Amplitudes are fitted, at the known frequencies and phases."""
    rng, (y, x) = np.random.default_rng(1), np.indices((512, 512))

    def wave(period: float, degrees: float, bend: float = 0) -> np.ndarray:
        along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
        return np.cos(2 * np.pi * along / period + bend * np.sin(y / 110 + x / 170))

    cases = {
        "Square, period 5": (wave(5, 0) + wave(5, 90), (14, 600)),
        "Hexagonal, period 7.3, bent": (sum(wave(7.3, a, 2) for a in (11, 71, 131)), (50,)),
        "Stripes, period 3.1": (wave(3.1, 33), (10,)),
        "Stripes along rows, period 23": (wave(23, 90), (10,)),
        "Stripes, period 9, in a disc": (wave(9, 58) * (np.hypot(y - 200, x - 300) < 170), (20,)),
    }
    header("Pattern", "S/N", "Amplitude", "Gain, dB", "")
    for name, (pattern, levels) in cases.items():
        for snr in levels:
            truth = SKY + SIGMA * snr * pattern / np.linalg.norm(pattern)
            pair = simulated(name, rng.normal(truth, SIGMA), truth)
            images = denoised(pair.noisy), pair.best_blur()
            kept = [
                np.sum((a - SKY) * pattern) / np.sum((pair.noisy - SKY) * pattern) for a in images
            ]
            gains = "{:.1f} ({:.1f})".format(*map(pair.gain, images))
            row(name, snr, "{:.0%} ({:.0%})".format(*kept), gains, verdict(kept[0] >= 0.9))


def empty_sky() -> None:
    """DAOStarFinder for a FWHM of 3, on 1024² of noise alone."""
    from photutils.detection import DAOStarFinder

    def found(image: np.ndarray, rms: float) -> int:
        return len(DAOStarFinder(5 * rms, 3.0).find_stars(image - np.median(image)) or ())

    noisy = np.random.default_rng(1).normal(SKY, SIGMA, (1024, 1024))
    header("Sources found above five times", "Input", "Result", "Blur of 2 pixels")
    images = noisy, denoised(noisy), ndimage.gaussian_filter(noisy, 2)
    row("The input's noise", *(found(image, SIGMA) for image in images))
    row("The image's own rms", *(found(image, image.std()) for image in images))


def photon_counts() -> None:
    header("Counts", "Negative pixels", "Total", "Change in 64² boxes, over their photon noise")
    for name in ("xray_rosat", "confocal_counts"):
        noisy = 1.0 * next(pairs(name)).noisy
        result = denoised(noisy)
        before, after = (a.reshape(len(a) // 64, 64, -1, 64).sum((1, 3)) for a in (noisy, result))
        change = np.sqrt(np.mean((after - before) ** 2 / before.clip(1)))
        row(f"`{name}`", np.sum(result < 0), f"{result.sum() / noisy.sum():.2%}", change)
