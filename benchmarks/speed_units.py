"""Each kind of work, in units of DnCNN-B's time for the same pixels in the same run."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import tifffile
import zarr
from data import header, pairs, quiet, row, verdict
from peers import live
from scipy import ndimage
from timing import timed

import napari_gcbd as gcbd
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.batch.run import apply_files
from napari_gcbd.learning.devices import has_bf16
from napari_gcbd.model.plan import Plan

ON_CPU = {"device": "cpu", "progress": quiet}
UNJUDGED = {"verdict": False, **ON_CPU}
RUNS = 3
_RNG = np.random.default_rng(0)


class Work(NamedTuple):
    title: str
    seconds: float
    pixels: int
    most: float | None = None  # the target, in units


@cache
def _scene() -> np.ndarray:
    """A real specimen of 512², at 2 to 60 photons."""
    return next(pairs("fmd", "Confocal_BPAE_G_4.*")).reference / 4 + 2


def _exposed(scene: np.ndarray, *frames: int) -> np.ndarray:
    return _RNG.poisson(scene, (*frames, *scene.shape)).astype(np.uint16)


def _crops(count: int, side: int) -> np.ndarray:
    corners = _RNG.integers(512 - side, size=(count, 2))
    return _exposed(np.stack([_scene()[y : y + side, x : x + side] for y, x in corners]))


@cache
def _model(preset: str = "standard") -> gcbd.Model:
    return gcbd.fit(_exposed(_scene()), preset=preset, **ON_CPU)


@cache
def peer_seconds(peer: str) -> float:
    """For each pixel."""
    planes = _exposed(_scene(), 5 if peer == "dncnn" else 2)
    return np.median(live.run(peer, planes)[1]) / planes[0].size


def _work(title: str, run: Callable, image, most: float | None = None, runs: int = RUNS) -> Work:
    return Work(title, timed(partial(run, image), runs)[0], image.size, most)


def whole_runs() -> Iterator[Work]:
    denoise, plane = partial(gcbd.denoise, **UNJUDGED), _exposed(_scene())
    yield _work("`preview`, one 512² plane", partial(gcbd.preview, **ON_CPU), plane)
    yield _work("`denoise`, the same", denoise, plane, 0.2)
    yield _work("Its verdict", partial(gcbd.judge, result=denoise(plane)), plane, 1)
    movie = _exposed(np.linspace(1, 0.9, 100)[:, None, None] * _scene()[:256, :256])
    yield _work("`denoise`, a movie of 100 × 256²", partial(denoise, axes="TYX"), movie, 0.15)
    channels = np.stack([pair.noisy[:256, :256] for pair in pairs("fmd", "[CT]*_4.*")])
    title = f"`denoise`, {len(channels)} channels of 256²"
    yield _work(title, partial(denoise, axes="CYX"), channels, runs=1)


def applying() -> Iterator[Work]:
    large = _exposed(ndimage.zoom(_scene(), 4, order=1))
    for preset, most in (("quick", 1 / 30), ("standard", 1 / 18), ("thorough", None)):
        apply = partial(_model(preset).apply, **UNJUDGED)
        yield _work(f"`apply`, `{preset}`, 2048²", apply, large, most, RUNS if most else 1)
    apply = partial(_model().apply, axes="TYX", **UNJUDGED)
    yield _work("`apply`, 1,000 unrelated planes of 32²", apply, _crops(1000, 32), 0.15)
    movie = _exposed(_scene()[200:232, 200:232], 1000)
    yield _work("`apply`, a movie of 1,000 × 32²", apply, movie, 0.25)
    yield _work("`apply`, a movie of 10,000 × 32²", apply, _exposed(movie.mean(0), 10_000), runs=1)


def stored_in_pieces() -> Iterator[Work]:
    apply = partial(_model().apply, axes="TYX", neighbours="off", **UNJUDGED)
    stack = _exposed(_scene(), 20)
    yield (ordinary := _work("`apply`, 20 × 512², plane by plane", apply, stack, 1 / 22))
    usual = ordinary.seconds / ordinary.pixels / peer_seconds("dncnn") / (2 - has_bf16())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        chunked = zarr.create_array(folder / "in.zarr", data=stack, chunks=(1, 16, 16))
        yield _work("The same, from a Zarr with 16² chunks", apply, chunked, 3 * usual, runs=1)
        _model().save(folder / "model.gcbd")
        crops = _crops(1000, 64)
        for number, crop in enumerate(crops):
            tifffile.imwrite(folder / f"{number}.tif", crop)
        judging, judge = [], Plan.verdict

        def timed_verdict(*arguments):
            seconds, found = timed(partial(judge, *arguments))
            judging.append(seconds)
            return found

        files = folder / "model.gcbd", sorted(folder.glob("*.tif")), f"{folder}/out/"
        with patch.object(Plan, "verdict", timed_verdict):
            seconds, _ = timed(partial(apply_files, *files, BatchOptions(**ON_CPU)))
    yield Work("1,000 files of 64², disk to disk", seconds - sum(judging), crops.size, 6 * usual)
    yield Work("Their verdicts", sum(judging), crops.size, 1)


PARTS = (whole_runs, applying, stored_in_pieces)


def table(parts: list[Callable[[], Iterator[Work]]], targets: bool) -> None:
    """Without bf16, each target is twice as long."""
    unit, bm3d = peer_seconds("dncnn"), peer_seconds("bm3d")
    titles = ["Work", "Seconds", "Million pixels a second", "Units", "Times BM3D's rate"]
    header(*titles, *(["Target", ""] if targets else []))

    def show(title: str, seconds: float, pixels: int, most: float | None = None) -> None:
        each = seconds / pixels
        cells = [f"{figure:.3g}" for figure in (seconds, 1e-6 / each, each / unit, bm3d / each)]
        if targets:
            most = most and most * (2 - has_bf16())
            cells += [f"≤ {most:.3g}", verdict(each / unit <= most)] if most else ["", ""]
        row(title, *cells)

    show("DnCNN-B, one 512² plane", unit * 512**2, 512**2)
    show("BM3D, the same", bm3d * 512**2, 512**2)
    _model().apply(_exposed(_scene()), **ON_CPU)  # imports aside
    for part in parts:
        for work in part():
            show(*work)
