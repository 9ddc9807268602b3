"""What denoising does to measurements of simulated stars, and to images with little noise.

python benchmarks/photometry.py
"""

import numpy as np
import typer
from data import clean_images, header, quiet, row
from scipy import ndimage

import napari_gcbd as gcbd

SKY, READ_NOISE, CELL = 100.0, 5.0, 40
SIGMA = np.sqrt(SKY + READ_NOISE**2)
PEAKS = ((2, 3), (3, 5), (5, 10), (10, 100), (100, 10_000), (10_000, 100_000))


def star_field(rng: np.random.Generator, fwhm: float, side: int = 26):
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


def stars(fwhm: float, preset: str) -> None:
    noisy, clean, peak, centre = star_field(np.random.default_rng(0), fwhm)
    result = gcbd.denoise(noisy, preset=preset, progress=quiet)
    with np.errstate(invalid="ignore", divide="ignore"):  # empty cells have no centroid
        before, after, truth = (measure(image, centre, fwhm) for image in (noisy, result, clean))
    titles = (
        "Flux against input",
        "Width against truth",
        "Centroid error, input → result",
        "Ring, σ",
    )
    header(f"FWHM {fwhm:g}: peak, σ", *titles)
    for low, high in PEAKS:
        these = (peak >= low) & (peak < high)
        flux = np.median(after["flux"][these] / before["flux"][these]) - 1
        width = np.median(after["width"][these] / truth["width"][these]) - 1
        shifts = " → ".join(f"{np.median(m['shift'][these]):.4f}" for m in (before, after))
        ring = np.median((after["ring"] - truth["ring"])[these]) / SIGMA
        row(f"{low:,} to {high:,}", f"{flux:+.1%}", f"{width:+.1%}", shifts, f"{ring:+.2f}")
    found = [detections(image, peak == 0, fwhm) for image in (noisy, result)]
    print(f"\nDetections in empty sky: {found[0]} in the input, {found[1]} in the result.")


def never_worse(preset: str) -> None:
    """Gain in dB where little is smooth, from a tenth of the usual noise to ten times it."""
    rng = np.random.default_rng(0)
    crowd = rng.pareto(1.5, (256, 256)) * (rng.random((256, 256)) < 0.1)
    tissue = ndimage.gaussian_filter(rng.standard_normal((256, 256)), 1.5)
    scenes = {
        "Crowded field": ndimage.gaussian_filter(crowd.clip(max=300), 1.2),
        "Dense tissue": np.exp(0.5 * tissue / tissue.std()),
        "Busiest photograph of BSD68": max(
            clean_images("bsd68"), key=lambda x: np.median(abs(np.diff(x)))
        ),
    }
    shares = (0.03, 0.3, 3)
    header("Gain in dB; noise over scene's spread", *map(str, shares))
    for name, clean in scenes.items():
        spread, gains = np.subtract(*np.quantile(clean, (0.84, 0.16))) / 2, []
        for share in shares:
            noisy = clean + rng.normal(0, share * spread, clean.shape)
            result = gcbd.denoise(noisy, preset=preset, progress=quiet)
            gains.append(
                10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((result - clean) ** 2))
            )
        row(name, *gains)


def main(preset: str = "standard") -> None:
    for fwhm in (2.5, 4.0):
        stars(fwhm, preset)
    never_worse(preset)


if __name__ == "__main__":
    typer.run(main)
