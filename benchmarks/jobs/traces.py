"""Reading calcium and voltage traces: each cell's mean in each frame."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import ndimage, signal

from jobs.scoring import Denoise, Score, exposed, lattice, slope, smooth_field

FRAMES = 300
DURATIONS = (0, 0.4, 0.5, 0.7, 1, 1.4, 2, 3, 4, 6)  # frames
FIELDS = {"crowded": (64, 12.5, 2), "lone": (96, 32, 5)}  # side, spacing and jitter


def calcium(rng: np.random.Generator, cells: int) -> np.ndarray:
    return signal.lfilter([0.5], [1, -0.88], rng.random((FRAMES, cells)) < 0.02, axis=0)


def voltage(rng: np.random.Generator, cells: int) -> np.ndarray:
    """Spikes of a frame or two, on a slow swell."""
    spikes = signal.lfilter([0.15, 0.04], [1], rng.random((FRAMES, cells)) < 0.03, axis=0)
    return spikes + 0.015 * smooth_field(rng, spikes.shape, (6, 0))


# Photons in a pixel of a cell at rest, and the read noise.
LIGHTS = {calcium: ((0.8, 1.5), (0.8, 0), (8, 1)), voltage: ((15, 1.5), (40, 1.5), (200, 1.5))}


def firing(rng: np.random.Generator, activity, field: str) -> tuple[np.ndarray, np.ndarray]:
    """The light, and the cells' masks."""
    side, spacing, jitter = FIELDS[field]
    y, x = np.indices((side, side))
    centres = lattice(rng, side, spacing, jitter)
    masks = np.array([np.hypot(y - a, x - b) < rng.uniform(3.8, 5.2) for a, b in centres])
    cells = ndimage.gaussian_filter(1.0 * masks, (0, 0.8, 0.8))
    ground = 0.5 + 0.04 * smooth_field(rng, (side, side), 3)
    return ground + np.tensordot(1 + activity(rng, len(masks)), cells, 1), masks


def _read(movie: np.ndarray, masks: np.ndarray) -> np.ndarray:
    traces = np.tensordot(movie, masks / masks.sum((1, 2), keepdims=True), ((1, 2), (1, 2)))
    return traces - traces.mean(0)


def _correlation(found: np.ndarray, truth: np.ndarray) -> float:
    norms = np.linalg.norm(found, axis=0) * np.linalg.norm(truth, axis=0)
    return float(np.mean(np.sum(found * truth, 0) / norms))


def scores(denoise: Denoise, seed: int) -> Iterator[Score]:
    for (activity, lights), field in product(LIGHTS.items(), FIELDS):
        for number, (photons, read) in enumerate(lights):
            rng = np.random.default_rng([seed, number])
            light, masks = firing(rng, activity, field)
            noisy = exposed(rng, photons * light, read)
            truth, raw, ours = (
                _read(a, masks) for a in (photons * light, noisy, denoise(noisy, "TYX"))
            )
            blurs = (ndimage.gaussian_filter(raw, (frames, 0)) for frames in DURATIONS)
            plain = max(blurs, key=lambda found: _correlation(found, truth))
            case = f"{activity.__name__.title()}, {field}, {photons} photons, read noise {read}"
            alike = [_correlation(found, truth) for found in (raw, plain, ours)]
            yield Score(case, "Correlation", *alike, alike[2] >= alike[1] - 0.04)
            heights = [slope(found, truth) for found in (raw, plain, ours)]
            yield Score(case, "Height", *heights, heights[2] >= 0.8, ".0%")
