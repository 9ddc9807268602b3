"""Hot pixels and cosmic rays: what goes, and what stays of all that looks like them."""

from collections.abc import Iterator
from functools import partial

import data
import detectors
import numpy as np
import tifffile
from data import header, quiet, row, verdict
from scipy import ndimage
from stored import BASE

import napari_gcbd as gcbd

SIDE = 256
denoise = partial(gcbd.denoise, preset=BASE, verdict=False, progress=quiet)


def stars(rng, fwhm: float, peaks=(5, 300), count: int = 80) -> np.ndarray:
    """Anywhere within their pixels, in units of the noise."""
    offsets = np.arange(SIDE) - rng.uniform(0, SIDE, (2, count, 1))
    down, across = 0.5 ** ((2 * offsets / fwhm) ** 2)
    return (down.T * np.exp(rng.uniform(*np.log(peaks), count))) @ across


def hot_pixels(rng) -> np.ndarray:
    return (rng.random((SIDE, SIDE)) < 0.002) * np.exp(rng.uniform(2.3, 5, (SIDE, SIDE)))


def tracks(rng, diffusion: float = 0.0) -> np.ndarray:
    """Up to 25 pixels long, and uneven along their length."""
    charge = np.zeros((SIDE, SIDE))
    for _ in range(15):
        along, angle = np.arange(0, rng.uniform(1, 25), 0.1), rng.uniform(0, 2 * np.pi)
        path = rng.uniform(25, SIDE - 25, (2, 1)) + np.outer([np.sin(angle), np.cos(angle)], along)
        np.add.at(charge, tuple(path.astype(int)), rng.gamma(0.5, rng.uniform(4, 60), len(along)))
    return ndimage.gaussian_filter(charge, diffusion)


def _median(image: np.ndarray) -> np.ndarray:
    return ndimage.median_filter(image, 3, axes=(-2, -1))


def among_stars() -> None:
    """Heights are slopes against the truth. A star's light is what lies within its half height."""
    header(
        *("Spikes, stars", "Their height left", "Median of 3×3", "Stars' light"),
        *("Median of 3×3", "Target"),
    )
    kinds = {"Hot pixels of 10 to 150 σ": hot_pixels, "Tracks": tracks}
    kinds["Tracks, diffused by 0.4 pixels"] = partial(tracks, diffusion=0.4)
    cases = [(next(iter(kinds)), fwhm) for fwhm in (1.0, 1.6, 2.0, 5.0)]
    for name, fwhm in sorted([*cases, *((name, 3.0) for name in kinds)]):
        found = []
        for rng in map(np.random.default_rng, range(3)):
            truth, spikes = stars(rng, fwhm), kinds[name](rng)
            noisy, hit = rng.normal(truth + spikes), spikes >= 10
            cores = (truth > 2) & (truth > ndimage.maximum_filter(truth, 5) / 2) & (spikes < 1)
            results = denoise(noisy), _median(noisy)
            left = [np.mean((r - truth)[hit] / spikes[hit]) for r in results]
            found.append([*left, *(r[cores].sum() / noisy[cores].sum() for r in results)])
        left, _, kept, _ = shares = np.mean(found, 0)
        met = kept >= 0.98 and (left < 0.1 or fwhm < 3)
        row(f"{name}, FWHM {fwhm:g}", *(f"{share:.1%}" for share in shares), verdict(met))


def _photographs(detector) -> list[data.Pair]:
    rng = np.random.default_rng(0)
    corners = [x[:SIDE, :SIDE] for x in data.clean_images("bsd68")[::6]]
    return [data.Pair("", detector(rng, x), x, 255, np.ones(x.shape, bool)) for x in corners]


def scores() -> None:
    """Each image is fitted alone, and nothing is trained."""
    header("PSNR", "Noisy", "Best blur", "Median of 3×3", '`spikes="keep"`', "Result", "Target")
    cases = {
        "`hot_pixels`": (_photographs(detectors.hot_pixels), None),
        "`hot_clusters`": (_photographs(detectors.hot_clusters), 31.5),
        "`microobservatory`": (list(data.pairs("microobservatory")), None),
    }
    for name, (pairs, target) in cases.items():
        methods = np.asarray, _median, partial(denoise, spikes="keep"), denoise
        noisy, *rest = (
            np.mean([p.psnr(method(p.noisy)) for p in pairs], dtype=float) for method in methods
        )
        row(
            name,
            noisy,
            float(data.blur_psnr(pairs)),
            *rest,
            verdict(rest[-1] > (target or rest[-2])),
        )


def cube_with_rays() -> None:
    header("The other voxels' PSNR", "Best blur", "With no rays", "Removed", "Kept", "Target")
    for axes in ("ZYX", "TYX"):
        rng, plane = np.random.default_rng(0), np.arange(48)[:, None, None]
        phase = np.tanh(8 * ndimage.gaussian_filter(rng.normal(size=(48, 48)), 3)).clip(0)
        lines = (np.exp(-((plane - at) ** 2) / 25) for at in (15, 32))
        truth = 20 + 60 * phase * next(lines) + 30 * (1 - phase) * next(lines)
        clear, hit = 1.0 * rng.poisson(truth), rng.random(truth.shape) < 0.0004
        pair = data.Pair("", clear + hit * rng.uniform(500, 5000, hit.shape), truth, 60, ~hit)
        results = denoise(clear, axes), denoise(pair.noisy, axes)
        without, *rest = map(pair.psnr, (*results, denoise(pair.noisy, axes, spikes="keep")))
        row(axes, data.blur_psnr([pair]), without, *rest, verdict(min(rest) > without - 1))


def _real() -> Iterator[tuple[str, list[np.ndarray]]]:
    for name in ("xray_rosat", "confocal_counts"):
        yield f"`{name}`", [pair.noisy for pair in data.pairs(name)]
    for name in ("single_molecule", "hst_jwst"):
        paths = sorted((data.FOLDER / "unpaired" / name).glob("*.tif"))
        yield f"`{name}`", list(map(tifffile.imread, paths))
    rng = np.random.default_rng(0)
    for sigma in (2, 15):
        yield f"BSD68, σ {sigma}", [rng.normal(x, sigma) for x in data.clean_images("bsd68")]


def left_alone() -> None:
    """Light counts from the image's lowest hundredth, and all that a spike's pixel has is lost."""
    header("Images", "Pixels", "Taken for spikes", "Their light, in the worst image", "Target")
    for name, images in _real():
        masks = list(map(gcbd.find_spikes, images))
        lights = (np.nan_to_num(image - np.nanquantile(image, 0.01)) for image in images)
        lost = max(own[mask].sum() / own.sum() for own, mask in zip(lights, masks, strict=True))
        counts = sum(map(np.size, masks)), sum(map(np.count_nonzero, masks))
        row(name, *(f"{count:,}" for count in counts), f"{lost:.3%}", verdict(lost < 0.01))
