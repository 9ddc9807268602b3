"""Finding particles and following them, with trackpy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import trackpy
from scipy import ndimage, spatial

from jobs.scoring import Denoise, Score, exposed, gaussians, lattice

SIDE, FRAMES, BACKGROUND = 224, 32, 10
CASES = ((3, 0.7, 1.3), (4, 1.5, 1.3), (6, 1.0, 1.1), (8, 0.5, 1.6), (15, 1.2, 1.3))
DURATIONS = (0, 0.5, 0.8, 1.2, 2)  # frames
_NEAR, _LAGS = 2.5, 4  # pixels, within which a particle is found; and frames of the MSD's fit


class Tracked(NamedTuple):
    f1: float
    error: float  # pixels, root mean square
    diffusion: float  # over the truth's


def diffusing(rng: np.random.Generator, snr: float, step: float, width: float):
    """The movie, and where they are: (frames, particles, 2)."""
    start = lattice(rng, SIDE, 28, 2)
    places = start + np.cumsum(rng.normal(0, step, (FRAMES, *start.shape)), 0)
    places = SIDE - 8 - np.abs(SIDE - 16 - np.abs(places - 8))  # they bounce off the margin
    height = snr * np.sqrt(BACKGROUND / np.pi) / width
    light = np.stack([gaussians(SIDE, at, height, width) for at in places])
    return exposed(rng, BACKGROUND + light), places


def _located(movie: np.ndarray, width: float, places: np.ndarray) -> pd.DataFrame:
    """The brightest features, each with the true particle that it is, or -1."""
    found = []
    for t, frame in enumerate(movie):
        image = trackpy.bandpass(np.float64(frame), width, 15, threshold=0) + 1e-9
        own = trackpy.locate(image, 7, preprocess=False, percentile=90, topn=2 * places.shape[1])
        own = own.sort_values("signal", ascending=False)
        away, which = spatial.KDTree(places[t]).query(own[["y", "x"]])
        which[away > _NEAR] = -1
        which[pd.Series(which).duplicated()] = -1
        found.append(own.assign(frame=t, truth=which, away=away))
    return pd.concat(found).sort_values("signal", ascending=False)


def _diffusion(paths: np.ndarray) -> float:
    """The slope of the mean squared displacement. Its intercept takes up the error of position."""
    lags = np.arange(1, _LAGS + 1)
    return np.polyfit(lags, [np.nanmean((paths[n:] - paths[:-n]) ** 2) for n in lags], 1)[0]


def tracked(movie: np.ndarray, width: float, places: np.ndarray, step: float) -> Tracked:
    """At the threshold with the best F1."""
    found = _located(movie, width, places)
    f1 = 2 * np.cumsum(found.truth >= 0) / (np.arange(len(found)) + 1 + places[..., 0].size)
    found = found.iloc[: np.argmax(f1) + 1]
    tracks = trackpy.filter_stubs(trackpy.link(found, 2 + 3 * step, memory=1), 5)
    paths = np.full((FRAMES, tracks.particle.max() + 1, 2), np.nan)
    paths[tracks.frame, tracks.particle] = tracks[["y", "x"]]
    error = np.sqrt(np.mean(found.away[found.truth >= 0] ** 2))
    return Tracked(f1.max(), error, _diffusion(paths) / _diffusion(places))


def scores(denoise: Denoise, seed: int) -> Iterator[Score]:
    trackpy.quiet()
    for snr, step, width in CASES:
        noisy, places = diffusing(np.random.default_rng([seed, snr]), snr, step, width)
        raw, ours = (tracked(a, 1, places, step) for a in (noisy, denoise(noisy, "TYX")))
        blurs = [
            tracked(ndimage.gaussian_filter(noisy, (frames, 0, 0)), width, places, step)
            for frames in DURATIONS
        ]
        case, matched, best = f"S/N {snr}, steps of {step}", blurs[0], max(blurs).f1
        yield Score(case, "F1", raw.f1, best, ours.f1, ours.f1 >= best - 0.02)
        errors = raw.error, matched.error, ours.error
        yield Score(case, "Error, pixels", *errors, ours.error <= 1.1 * matched.error)
        shares = raw.diffusion, matched.diffusion, ours.diffusion
        yield Score(case, "Diffusion", *shares, abs(ours.diffusion - 1) <= 0.07, ".0%")
