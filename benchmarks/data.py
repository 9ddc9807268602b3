"""The benchmark's images, its synthetic noises, and its score."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import tifffile
from scipy import ndimage
from skimage.metrics import structural_similarity

FOLDER = Path(os.environ.get("GCBD_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEAK = {"fmd": 255, "cc15": 255, "cafos": 873.625, "eb3": 71.79}
BLURS = (0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7)


class Pair(NamedTuple):
    name: str
    noisy: np.ndarray
    reference: np.ndarray
    peak: float
    mask: np.ndarray
    floor: float = 0.0  # the variance of the reference's own noise, where it is known

    def error(self, result: np.ndarray) -> float:
        return float(np.mean((result - self.reference.astype(float))[self.mask] ** 2))

    def gain(self, result: np.ndarray) -> float:
        """In dB. NaN where the result is nearer to the reference than the floor allows."""
        left = self.error(result) - self.floor
        return 10 * np.log10((self.error(self.noisy) - self.floor) / left) if left > 0 else np.nan

    def best_blur(self) -> np.ndarray:
        """The Gaussian blur that is nearest to the reference."""
        plane = (0, 1) if self.noisy.ndim == 2 or self.noisy.shape[-1] == 3 else (-2, -1)
        noisy = self.noisy.astype(float)
        return min((ndimage.gaussian_filter(noisy, w, axes=plane) for w in BLURS), key=self.error)

    def psnr(self, result: np.ndarray) -> float:
        return 10 * np.log10(self.peak**2 / self.error(result))

    def ssim(self, result: np.ndarray) -> float:
        images = self.reference.astype(float), result.astype(float)
        colour = -1 if result.ndim == 3 else None
        _, local = structural_similarity(
            *images, data_range=self.peak, channel_axis=colour, full=True
        )
        return float(local[self.mask].mean())


def _files(folder: Path, pattern: str = "*") -> list[Path]:
    if not (paths := sorted(folder.glob(pattern))):
        raise SystemExit(f"No images in {folder}. Set GCBD_DATA to the folder of public test data.")
    return paths


def pairs(name: str, pattern: str = "*") -> Iterator[Pair]:
    folder = FOLDER / "pairs" / name
    for path in _files(folder / "noisy", pattern):
        noisy, mask = iio.imread(path), folder / "mask" / f"{path.stem}.png"
        inside = iio.imread(mask) > 0 if mask.exists() else np.ones(noisy.shape, bool)
        reference = iio.imread(folder / "reference" / path.name)
        peak, floor = PEAK.get(name, np.ptp(reference)), _floors().get((name, path.stem), 0)
        yield Pair(path.stem, noisy, reference, peak, inside, floor)


def _floors() -> dict[tuple[str, str], float]:
    with (FOLDER / "pairs" / "floors.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {(row["set"], row["name"]): float(row["ref_var"] or 0) for row in rows}


def simulated(name: str, noisy: np.ndarray, truth: np.ndarray) -> Pair:
    return Pair(name, noisy, truth, np.ptp(truth), np.ones(truth.shape, bool))


def fmd_fields() -> dict[str, list[Pair]]:
    """The four frames of each field."""
    fields = defaultdict(list)
    for pair in pairs("fmd"):
        fields[pair.name.rpartition("_")[0]].append(pair)
    return dict(fields)


def real_stack(name: str) -> np.ndarray:
    return tifffile.imread(_files(FOLDER / "stacks", name)[0])


def clean_images(name: str) -> list[np.ndarray]:
    return [iio.imread(path).astype(np.float32) for path in _files(FOLDER / "clean" / name)]


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> np.ndarray:
    return rng.normal(0, sigma, shape)


def mixture(rng: np.random.Generator, shape: tuple[int, ...], s: float) -> np.ndarray:
    """The paper's: per pixel, 10% U[−s, s], 20% N(0, 1) and 70% N(0, 0.01)."""
    kind, normal = rng.random(shape), rng.standard_normal(shape)
    return np.select([kind < 0.1, kind < 0.3], [rng.uniform(-s, s, shape), normal], 0.1 * normal)


def paper_protocol(noise, strength: float) -> tuple[list[np.ndarray], list[Pair]]:
    """Other noisy images to take blocks from, and noisy BSD68 to score on."""
    rng = np.random.default_rng(0)
    others = [x + noise(rng, x.shape, strength) for x in clean_images("train400")[:200]]
    tests = [
        Pair(f"bsd{i}", x + noise(rng, x.shape, strength), x, 255, np.ones(x.shape, bool))
        for i, x in enumerate(clean_images("bsd68"))
    ]
    return others, tests


def blur_psnr(chosen: list[Pair]) -> float:
    return np.mean([pair.psnr(pair.best_blur()) for pair in chosen])


def quiet(update: object) -> None:
    """A `progress` callback that keeps notes out of the tables."""


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))
