"""Detecting and measuring stars and emission lines, with photutils."""

from collections.abc import Iterator

import numpy as np
from photutils.aperture import CircularAperture, aperture_photometry
from photutils.detection import find_peaks
from scipy import ndimage, spatial

import napari_gcbd as gcbd
from jobs.scoring import Denoise, Score, exposed, gaussians, lattice, smooth_field

SKY, PURITY = 200, 0.95
SIDE, CUBE, LINE = 768, (120, 120, 120), 1.5  # a line's sigma is in planes
STRENGTHS = (3, 4, 5, 7, 15, 50)
MEASURABLE = 7


def _completeness(found: np.ndarray, heights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Which sources are found, at the lowest threshold that keeps the purity."""
    away, which = spatial.KDTree(places).query(found[np.argsort(-heights)])
    real = away < 2.5
    pure = np.flatnonzero(np.cumsum(real) >= PURITY * np.arange(1, len(real) + 1))
    return np.isin(np.arange(len(places)), which[real][: real[: pure.max(initial=-1) + 1].sum()])


def _fluxes(image: np.ndarray, places: np.ndarray, width: float) -> np.ndarray:
    circles = CircularAperture(places[:, ::-1], 2 * width)
    return np.array(aperture_photometry(image, circles)["aperture_sum"])


def _scored(case: str, strengths, found: list, fluxes: list, truth, within: float):
    """Both lists are of the input, the matched filter and the result."""
    for name, which in ("3 to 5", strengths < MEASURABLE), ("7 and over", strengths >= MEASURABLE):
        shares = [float(own[which].mean()) for own in found]
        yield Score(case, f"Found, S/N {name}", *shares, shares[2] >= shares[1] - 0.02, ".0%")
    for snr in np.unique(strengths[strengths >= MEASURABLE]):
        shares = [own[strengths == snr].sum() / truth[strengths == snr].sum() for own in fluxes]
        yield Score(case, f"Flux, S/N {snr}", *shares, abs(shares[2] - 1) <= within, ".0%")


def stars(denoise: Denoise, seed: int) -> Iterator[Score]:
    for fwhm in (2, 3.5):
        rng, width = np.random.default_rng([seed, int(fwhm)]), fwhm / 2.355
        places = lattice(rng, SIDE, 22, 4)
        strengths = rng.permutation(np.resize(STRENGTHS, len(places)))
        light = gaussians(SIDE, places, strengths * np.sqrt(SKY / np.pi) / width, width)
        noisy = exposed(rng, SKY + light)
        raw, ours = noisy - SKY, denoise(noisy, "YX") - SKY
        matched, found = ndimage.gaussian_filter(raw, width), []
        for image in raw, matched, ndimage.gaussian_filter(ours, width):
            peaks = find_peaks(image, 0, box_size=5, n_peaks=2 * len(places))
            at = np.c_[peaks["y_peak"], peaks["x_peak"]]
            found.append(_completeness(at, np.array(peaks["peak_value"]), places))
        *fluxes, truth = (_fluxes(image, places, width) for image in (raw, matched, ours, light))
        yield from _scored(f"FWHM {fwhm}", strengths, found, fluxes, truth, 0.05)


def lines(denoise: Denoise, seed: int) -> Iterator[Score]:
    """Point sources in a cube, measured over the true continuum."""
    width, planes, side = 1.4, np.arange(CUBE[0]), CUBE[1]
    for name, texture in ("no", 0), ("a textured", 0.15):
        rng = np.random.default_rng([seed, len(name)])
        at = np.concatenate([lattice(rng, side, 20, 5) for _ in range(5)])
        centres = np.repeat(np.arange(12, 120, 24), len(at) // 5) + rng.uniform(-4, 4, len(at))
        places = np.c_[centres, at]
        strengths = rng.permutation(np.resize((3, 4, 5, 7, 7, 15), len(places)))
        heights = strengths * np.sqrt(SKY / np.pi**1.5 / LINE) / width
        profiles = np.exp(-0.5 * ((planes[:, None] - places[:, 0]) / LINE) ** 2)
        light = np.stack([gaussians(side, at, heights * own, width) for own in profiles])
        tilt = np.linspace(0.9, 1.1, len(planes))[:, None, None]
        continuum = SKY * tilt * np.exp(texture * smooth_field(rng, CUBE[1:], 2))
        noisy = exposed(rng, continuum + light)
        cube = gcbd.Image(noisy, "ZYX", spectral=True)
        raw, ours = noisy - continuum, denoise(cube, "ZYX") - continuum
        matched, found = ndimage.gaussian_filter(raw, (LINE, width, width)), []
        for cube in raw, matched, ndimage.gaussian_filter(ours, (LINE, width, width)):
            peaks = cube == ndimage.maximum_filter(cube, 5)
            found.append(_completeness(np.argwhere(peaks), cube[peaks], places))

        def flux(cube: np.ndarray, place: np.ndarray) -> float:
            image = cube[np.abs(planes - place[0]) <= 2 * LINE].sum(0)
            return _fluxes(image, place[None, 1:], width).item()

        *fluxes, truth = (
            np.array([flux(cube, place) for place in places])
            for cube in (raw, matched, ours, light)
        )
        yield from _scored(f"On {name} continuum", strengths, found, fluxes, truth, 0.1)
