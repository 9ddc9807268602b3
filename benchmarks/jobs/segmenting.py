"""Segmenting nuclei and cells with scikit-image's threshold and watershed."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage, spatial
from skimage import feature, filters, morphology, segmentation

from jobs.scoring import Denoise, Score, exposed, lattice, smooth_field

SIDE = 384
BLURS = (0.7, 1, 1.4, 2, 2.8, 4)
OVERLAPS = (0.5, 0.75)
_DEPTHS = (0.03, 0.06, 0.12, 0.25)  # of a basin that is a cell, over the image's range


def _nearest(rng: np.random.Generator, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distances to its two nearest centres, a little warped; and the nearest."""
    warp = [1.2 * smooth_field(rng, (SIDE, SIDE), 6) for _ in "yx"]
    distances, nearest = spatial.KDTree(centres).query(
        np.moveaxis(np.indices((SIDE, SIDE)) + warp, 0, -1), 2
    )
    return np.moveaxis(distances, -1, 0), nearest[..., 0]


def nuclei(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Of unequal brightness, and some touch. The light, and the labels."""
    centres = lattice(rng, SIDE, 26, 6)
    (first, second), nearest = _nearest(rng, centres)
    radii, heights = rng.uniform(5, 9, len(centres)), rng.uniform(0.7, 1.3, len(centres))
    labels = (nearest + 1) * ((first < radii[nearest]) & (second - first > 1))
    light = (labels > 0) * heights[nearest] * np.exp(0.15 * smooth_field(rng, labels.shape, 1.5))
    return 0.7 + ndimage.gaussian_filter(light, 1), labels


def cells(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A sheet of them, with stained walls."""
    (first, second), nearest = _nearest(rng, lattice(rng, SIDE, 24, 9))
    walls = np.exp(-(((second - first) / 2) ** 2) + 0.25 * smooth_field(rng, first.shape, 5))
    return 0.5 + 1.5 * ndimage.gaussian_filter(walls, 1), nearest + 1


def _by_threshold(image: np.ndarray) -> Iterator[np.ndarray]:
    inside = ndimage.binary_fill_holes(image > filters.threshold_otsu(image))
    depth = filters.gaussian(ndimage.distance_transform_edt(inside), 1.5)
    seeds = feature.peak_local_max(depth, 5, threshold_abs=2, exclude_border=False)
    markers = np.zeros(image.shape, int)
    markers[tuple(seeds.T)] = np.arange(1, len(seeds) + 1)
    yield segmentation.watershed(-depth, markers, mask=inside)


def _by_basins(image: np.ndarray) -> Iterator[np.ndarray]:
    for depth in np.multiply(_DEPTHS, np.ptp(np.quantile(image, (0.01, 0.99)))):
        yield segmentation.watershed(image, ndimage.label(morphology.h_minima(image, depth))[0])


def f1(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """At each of `OVERLAPS`, which are intersections over unions."""
    shared = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(shared, (found, truth), 1)
    own, true = shared.sum(1, keepdims=True), shared.sum(0, keepdims=True)
    overlaps = (shared / (own + true - shared).clip(1))[1:, 1:]
    objects = np.count_nonzero(own[1:]) + np.count_nonzero(true[0, 1:])
    return np.array([2 * np.sum(overlaps > least) / objects for least in OVERLAPS])


def scores(denoise: Denoise, seed: int) -> Iterator[Score]:
    for scene, segment in (nuclei, _by_threshold), (cells, _by_basins):
        for lowest, photons in zip((True, False, False), (0.5, 1.5, 8), strict=True):
            rng = np.random.default_rng([seed, int(10 * photons)])
            light, labels = scene(rng)
            noisy = exposed(rng, photons * light, 0.3)
            ways = [noisy], [filters.gaussian(noisy, w) for w in BLURS], [denoise(noisy, "YX")]
            raw, plain, ours = (
                np.max([f1(found, labels) for image in way for found in segment(image)], 0)
                for way in ways
            )
            case = f"{scene.__name__.title()}, {photons} photons"
            for i, least in enumerate(OVERLAPS):
                met = ours[i] >= plain[i] + 0.1 * (lowest and i)
                yield Score(case, f"F1 at IoU {least}", raw[i], plain[i], ours[i], met)
