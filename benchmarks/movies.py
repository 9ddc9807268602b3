"""Movies with few photons, beside a space-time blur and the peers; and what they keep.

python benchmarks/publish.py movies.quality movies.measurements
python benchmarks/movies.py    # peak memory, on Linux

`quality` leaves its noisy movies for `peers/movies.py`, and shows the results that it finds.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import movie_scenes as scenes
import numpy as np
import stored
from data import header, quiet, row, verdict
from movie_scenes import Movie
from scipy import ndimage
from simulated_stacks import spots

import napari_gcbd as gcbd
from napari_gcbd.model.plan import Plan

NOISY = stored.FOLDER / "noisy" / "movies"
PEERS = {"low_rank": "Local low rank", "bm4d": "BM4D", "n2v": "3D Noise2Void"}
# How each is made, its title, and which results it is to be ahead of by how many dB.
MOVIES = {
    "still": (scenes.still, "50 still frames, bleaching", {"blur": 2, "mean": -1}),
    "shaken": (partial(scenes.still, shake=1.5), "The same, shaken", {"blur": 8}),
    "calcium": (lambda: scenes.calcium()[0], "Calcium, 400 frames", {"blur": 4, "near": 4}),
    "confocal": (scenes.split_confocal, "`confocal_counts`, split (real)", {"blur": 1.2}),
    "nuclei": (scenes.nuclei, "Volume of nuclei", {"bm4d": 1.2}),
}
WORDS = {"blur": "blur", "mean": "denoised mean", "near": "network alone", "bm4d": "BM4D"}


def denoised(noisy: np.ndarray, axes: str = "TYX") -> np.ndarray:
    return gcbd.denoise(noisy, axes, verdict=False, progress=quiet)


def _from_nearest(noisy: np.ndarray, axes: str) -> np.ndarray:
    """By the network alone, without a guide."""
    plan = gcbd.fit(noisy, axes, progress=quiet).plan(
        noisy, axes, check="off", verdict=False, progress=quiet
    )
    return Plan(plan.match, plan.planes, replace(plan.borrowing, movies={}), plan.options).result()


def _traces(movie: Movie, cells: np.ndarray, result: np.ndarray) -> list[float]:
    """Their height, as a slope against the truth and on the frames of spikes; and their error."""
    true, found = (np.tensordot(a, cells, ((1, 2), (1, 2))) for a in (movie.truth, result))
    true, found = true / cells.sum((1, 2)), found / cells.sum((1, 2))
    varying, base = true - true.mean(0), np.quantile(true, 0.2, axis=0)
    spikes = np.diff(true, axis=0, prepend=true[:1]) > 0.25
    slope = np.sum(varying * found) / np.sum(varying**2)
    peak = (found - base)[spikes].sum() / (true - base)[spikes].sum()
    return [float(slope), float(peak), float((found - true).std())]


def _scores(name: str) -> dict:
    movie = MOVIES[name][0]()
    start = time.process_time()
    result = denoised(movie.noisy, movie.axes)
    seconds = time.process_time() - start
    near = result if movie.axes == "ZYX" else _from_nearest(movie.noisy, movie.axes)
    scores = {
        "blur": movie.gain(movie.best_blur()),
        "near": movie.gain(near),
        "ours": movie.gain(result),
        "seconds": seconds,
    }
    if not movie.floor:  # a noisy truth hides the small error of a mean
        means = (a.mean(0, keepdims=True) for a in movie[:2])
        scores["of_mean"] = Movie(*means).gain(result.mean(0))
    if name == "still":
        light = scenes.bleaching(len(result))
        scores["mean"] = movie.gain(light * denoised(movie.noisy.sum(0) / light.sum(), "YX"))
    if name == "calcium":
        cells = scenes.calcium()[1]
        scores["traces"] = [_traces(movie, cells, a) for a in (movie.noisy, near, result)]
    return scores


def _remembered(name: str) -> dict:
    return stored.remembered(f"movies_{name}", partial(_scores, name))


def quality() -> None:
    ways = "Best blur", *PEERS.values(), "Network alone", "Default", "Mean over time"
    header("Gain in dB", *ways, "Lead")
    NOISY.mkdir(parents=True, exist_ok=True)
    for name, (make, title, targets) in MOVIES.items():
        movie, scores = make(), _remembered(name)
        np.save(NOISY / f"{name}.npy", movie.noisy)
        seconds = {"ours": f"{scores['seconds']:.0f}"}
        for peer in PEERS:
            if (path := stored.FOLDER / peer / "movies" / f"{name}.npy").exists():
                scores[peer] = movie.gain(np.load(path))
                seconds[peer] = path.with_suffix(".txt").read_text()
        leads = []
        for other in filter(scores.get, targets):
            lead = scores["ours"] - scores[other]
            met = verdict(lead >= targets[other])
            leads.append(f"{lead:+.2f} on {WORDS[other]} (≥ {targets[other]}: {met})")
        scores |= {key: f"{scores[key]:.2f} ({taken} s)" for key, taken in seconds.items()}
        cells = (scores.get(key, "") for key in ("blur", *PEERS, "near", "ours", "of_mean"))
        row(title, *cells, "; ".join(leads))


def _flashes(width: float, frames: int = 48, side: int = 128, level: float = 20) -> list[float]:
    """The height that flashes of S/N 7 keep, by a fit of their shape; and a frame later."""
    rng = np.random.default_rng(2)
    scene = level * (1 + 0.1 * np.sin(np.arange(side) / 5)) * np.ones((frames, side, 1))
    sites = np.array(list(product(range(16, side, 32), repeat=2)))
    events = [
        (t, at + rng.random(2)) for at in sites for t in range(rng.integers(16), frames - 1, 16)
    ]
    shapes = [spots(side, at[None], 1, width) for _, at in events]
    added, height = np.zeros_like(scene), 7 * np.sqrt(level / np.pi) / width
    for (t, _), shape in zip(events, shapes, strict=True):
        added[t] += height * shape
    noisy = scenes.exposed(scene + added, rng).noisy

    def seen(movie: np.ndarray, lag: int) -> float:
        pairs = zip(events, shapes, strict=True)
        return sum(np.sum((movie - scene)[t + lag] * shape) for (t, _), shape in pairs)

    result = denoised(noisy)
    return [float(seen(result, lag) / seen(noisy, 0)) for lag in (0, 1)]


def _false_spots(level: float) -> list[int]:
    """Peaks of a matched filter that pass 3 standard errors of the input, before and after."""
    noisy = scenes.exposed(np.full((64, 128, 128), level), np.random.default_rng(3)).noisy
    filtered = [ndimage.gaussian_filter(a - level, (0, 1.3, 1.3)) for a in (noisy, denoised(noisy))]
    peaks = [
        (a == ndimage.maximum_filter(a, (1, 5, 5))) & (a > 3 * filtered[0].std()) for a in filtered
    ]
    return [int(found.sum()) for found in peaks]


def _measurements() -> Iterator[tuple[str, ...]]:
    raw, near, ours = _remembered("calcium")["traces"]
    yield "Calcium traces: height", *(f"{a[0]:.0%}" for a in (raw, near, ours))
    yield (
        "Calcium traces: height on a spike's first frame",
        *(f"{a[1]:.0%}" for a in (raw, near, ours)),
    )
    yield "Calcium traces: error, in photons a pixel", *(f"{a[2]:.3f}" for a in (raw, near, ours))
    for width in (1.3, 3):
        kept, after = stored.remembered(f"movies_flashes_{width}", partial(_flashes, width))
        title = f"One-frame flash of S/N 7, FWHM {2.355 * width:.0f}"
        yield f"{title}: height", "100%", "", f"{kept:.0%}"
        yield f"{title}: in the next frame", "0%", "", f"{round(after, 2) + 0:.0%}"
    for level in (1, 20):
        before, after = stored.remembered(f"movies_empty_{level}", partial(_false_spots, level))
        yield f"Empty movie at {level} photons: spots of S/N 3", str(before), "", str(after)


def measurements() -> None:
    header("", "Input", "Network alone", "Default")
    for cells in _measurements():
        row(*cells)


_STREAMED = """
import resource, sys, tempfile
import numpy as np, torch, zarr
import napari_gcbd as gcbd

torch.set_num_threads(1)
frames, side = map(int, sys.argv[1:])
rng, shape = np.random.default_rng(0), (frames, side, side)
scene = 10 + 5 * np.outer(np.sin(np.arange(side) / 3), np.sin(np.arange(side) / 4))
with tempfile.TemporaryDirectory() as folder:
    movie, out = (
        zarr.create_array(f"{folder}/{kind}", shape=shape, chunks=(20, side, side), dtype=kind)
        for kind in ("uint16", "float32")
    )
    for at in range(0, frames, 20):
        movie[at : at + 20] = rng.poisson(scene, (20, side, side))
    gcbd.fit(movie, "TYX").apply(movie, "TYX", out=out, verdict=False)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def _peak_megabytes(frames: int, side: int) -> float:
    command = [sys.executable, "-c", _STREAMED, str(frames), str(side)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def memory() -> None:
    header("Zarr to Zarr", "Peak memory, MB")
    # 576² is the largest frame that is not cut into tiles.
    for size in ((2_000, 32), (20_000, 32), (60, 576), (60, 736)):
        peak = stored.remembered(
            "movies_memory_{}_{}".format(*size), partial(_peak_megabytes, *size)
        )
        row("{:,} frames of {}²".format(*size), round(peak))


if __name__ == "__main__":
    memory()
