"""What denoising does to measurements of stars, simulated and real."""

import numpy as np
import stored
from data import header, pairs, quiet, row
from scipy import ndimage, stats

import napari_gcbd as gcbd

SKY, READ_NOISE, CELL = 100.0, 5.0, 48
SIGMA = np.sqrt(SKY + READ_NOISE**2)
PEAKS = ((2, 3), (3, 5), (5, 10), (10, 100), (100, 10_000), (10_000, 100_000))


def star_field(rng: np.random.Generator, fwhm: float, side: int = 30):
    """One Moffat star, or none, in each cell of a grid: the noisy field, truth, peaks, centres."""
    low, high = np.log([*PEAKS, (1, 1)])[rng.integers(len(PEAKS) + 1, size=side**2)].T
    peak = np.exp(rng.uniform(low, high)) * (high > 0)
    centre = CELL / 2 + rng.uniform(-2, 2, (2, side**2, 1, 1))
    squared = ((np.indices((CELL, CELL))[:, None] - centre) ** 2).sum(0)
    beta = 4.765
    profile = (1 + squared * 4 * (2 ** (1 / beta) - 1) / fwhm**2) ** -beta
    cells = SKY + SIGMA * peak[:, None, None] * profile
    clean = cells.reshape(side, side, CELL, CELL).swapaxes(1, 2).reshape(side * CELL, -1)
    return rng.poisson(clean) + rng.normal(0, READ_NOISE, clean.shape), clean, peak, centre


def cut(image: np.ndarray) -> np.ndarray:
    side = len(image) // CELL
    return image.reshape(side, CELL, side, CELL).swapaxes(1, 2).reshape(-1, CELL, CELL) - SKY


def measure(image: np.ndarray, centre: np.ndarray, fwhm: float) -> dict[str, np.ndarray]:
    """Flux within 1.5 FWHM, Gaussian-windowed centroid and width, and the ring outside."""
    cells, offset = cut(image), np.indices((CELL, CELL))[:, None] - centre
    radius = np.hypot(*offset)
    windowed = cells * np.exp(-0.5 * (radius / (fwhm / 2)) ** 2)
    total = windowed.sum((1, 2))
    ring = (radius > 2 * fwhm) & (radius < 3.5 * fwhm)
    return {
        "flux": (cells * (radius <= 1.5 * fwhm)).sum((1, 2)),
        "shift": np.hypot(*((windowed * offset).sum((2, 3)) / total)),
        "width": np.sqrt(np.abs((windowed * radius**2).sum((1, 2)) / total)),
        "ring": (cells * ring).sum((1, 2)) / ring.sum((1, 2)),
    }


def detections(image: np.ndarray, empty: np.ndarray, fwhm: float) -> int:
    """Matched-filter peaks in empty cells above four sigma of the input's noise."""
    width = fwhm / 2.355
    matched = cut(ndimage.gaussian_filter(image, width))[empty]
    return ndimage.label(
        matched > 4 * SIGMA / np.sqrt(4 * np.pi * width**2),
        np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0))),
    )[1]


def _field(fwhm: float) -> None:
    noisy, clean, peak, centre = star_field(np.random.default_rng(0), fwhm)
    result = gcbd.denoise(noisy, verdict=False, progress=quiet)
    with np.errstate(invalid="ignore", divide="ignore"):  # empty cells have no centroid
        before, after, truth = (measure(image, centre, fwhm) for image in (noisy, result, clean))
    titles = (
        "Flux against input",
        "Width against truth",
        "Centroid error, input → result",
        "Ring, σ",
    )
    header(f"FWHM {fwhm:g}: peak, σ", *titles)
    for low, high in ((2, 10), *PEAKS):
        these = (peak >= low) & (peak < high)
        flux = np.median(after["flux"][these] / before["flux"][these]) - 1
        width = np.median(after["width"][these] / truth["width"][these]) - 1
        shifts = " → ".join(f"{np.median(m['shift'][these]):.4f}" for m in (before, after))
        ring = np.median((after["ring"] - truth["ring"])[these]) / SIGMA
        row(
            f"{low:,} to {high:,}" if (low, high) in PEAKS else "**2 to 10**",
            f"{flux:+.1%}",
            f"{width:+.1%}",
            shifts,
            f"{ring:+.2f}",
        )
    found = [detections(image, peak == 0, fwhm) for image in (noisy, result)]
    print(f"\nDetections in empty sky: {found[0]} in the input, {found[1]} in the result.")


def stars() -> None:
    for fwhm in (2.5, 4.0):
        _field(fwhm)


def real_stars() -> None:
    """The stars of the `cafos` reference, in apertures of five pixels' radius less a local sky."""
    from photutils.aperture import ApertureStats, CircularAnnulus, CircularAperture
    from photutils.background import Background2D
    from photutils.detection import find_peaks

    (pair,) = pairs("cafos")
    result = stored.result(stored.OURS, "cafos", pair)
    sigma, reference = np.std((pair.noisy - pair.reference)[pair.mask]), pair.reference
    background = Background2D(reference, 32).background
    smooth = ndimage.gaussian_filter(reference - background, 1)
    inside = ndimage.binary_erosion(pair.mask, iterations=16)
    peaks = find_peaks(smooth * inside, 0.2 * sigma, box_size=15)
    where = np.column_stack([peaks["x_peak"], peaks["y_peak"]])

    def flux(image: np.ndarray) -> np.ndarray:
        sky = ApertureStats(image, CircularAnnulus(where, 9, 15)).mean
        return ApertureStats(image, CircularAperture(where, 5), local_bkg=sky).sum

    truth, before, after = (flux(1.0 * image) for image in (reference, pair.noisy, result))
    titles = "Flux against input", "Input against reference", "Result against reference"
    header("`cafos`: peak, σ", "Stars", *titles)
    for low, high in ((0.2, 0.5), (0.5, 2), (2, 10), (10, 1_000)):
        these = (peaks["peak_value"] >= low * sigma) & (peaks["peak_value"] < high * sigma)
        errors = [(measured / truth)[these] - 1 for measured in (before, after)]
        cells = (
            f"{np.median(e):+.1%} ± {stats.median_abs_deviation(e, scale='normal'):.1%}"
            for e in errors
        )
        row(
            f"{low:g} to {high:,}",
            these.sum(),
            f"{np.median((after / before)[these]) - 1:+.1%}",
            *cells,
        )
