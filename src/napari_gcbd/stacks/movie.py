"""Denoising a movie with all its frames: the low-rank model, and the merger where that fails."""

import zlib
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.tiles import widened, with_halo
from napari_gcbd.denoiser.transfer import download, upload
from napari_gcbd.keeping.filters import ramp
from napari_gcbd.keeping.plane import frame_noise
from napari_gcbd.stacks.changes import CONTEXT, unexplained
from napari_gcbd.stacks.filters import chunks
from napari_gcbd.stacks.scores import Scores
from napari_gcbd.stacks.window import chance, model_window
from napari_gcbd.stacks.windows import FEWEST_FRAMES

if TYPE_CHECKING:
    from napari_gcbd.stacks.stretch import Movie, Stretch

_NEGLIGIBLE = 0.02  # a weight of the merger that is not worth computing it for
_ALIKE = 0.75  # a ratio of variances. A choice: flicker and mild bleaching stay above it


def _first_copies(stretch: "Stretch", planes: range) -> dict[int, int]:
    """For each plane that is not blank, the first that equals it: a repeat brings no new noise."""
    seen: dict[tuple[int, float], int] = {}
    firsts = {}
    for plane in planes:
        values = np.ascontiguousarray(stretch.values(plane))
        if np.fmax.reduce(values, None) > np.fmin.reduce(values, None):
            firsts[plane] = seen.setdefault((zlib.crc32(values.data), np.nansum(values)), plane)
    return firsts


def _merger_share(frames: int, relative_variance: NDArray) -> NDArray:
    """Even on a still scene. In a short movie, the two err about equally, and differently.

    The model weighs frames alike, so it is worth fewer to one much quieter or noisier than most.
    """
    likeness = np.minimum(relative_variance, 1 / relative_variance)
    worth = frames * (likeness / _ALIKE).clip(1e-3, 1) ** 2
    return (1.5 / worth - 1.5 / 16).clip(0, 1)


def _low_rank_noise(
    stretch: "Stretch", movie: "Movie", planes: range, scores: Scores
) -> tuple[Tensor, Tensor, Tensor, NDArray]:
    """The noise by the windows' models, its sigma, their spots, and the merger's least share."""
    start, device = stretch.first, stretch.denoisers[0].device
    noise, sigma, spots = torch.zeros(3, len(planes), *stretch.planes[0].shape, device=device)
    least = np.zeros(len(planes))
    for window, shares in movie.windows.shares(range(start + planes.start, start + planes.stop)):
        firsts = _first_copies(stretch, range(window.start - start, window.stop - start))
        distinct = sorted(set(firsts.values()))
        rows = [row for row, plane in enumerate(planes) if shares[row] and plane in firsts]
        if len(distinct) < FEWEST_FRAMES:
            least += shares
        elif rows:
            wanted = [distinct.index(firsts[planes[row]]) for row in rows]
            *found, relative = model_window(stretch, movie, distinct, wanted, scores)
            least[rows] += shares[rows] * _merger_share(len(distinct), relative)
            for total, part in zip((noise, sigma, spots), found, strict=True):
                for row, plane in zip(rows, part, strict=True):
                    total[row].add_(plane, alpha=shares[row])
    return noise, sigma, spots, least


def _measurements_kept(
    stretch: "Stretch", plane: int, noise: Tensor, sigma: Tensor, spots: Tensor
) -> Tensor:
    """Each frame keeps its own light, place by place, and counts stay positive."""
    if not sigma.any():
        return noise
    denoiser = stretch.denoisers[plane]
    scale = upload(denoiser.profile.units.scale.astype(np.float32)[:, None, None], noise.device)
    values = upload(denoiser.prepared(stretch.values(plane))[0], noise.device)
    return scale * frame_noise(noise / scale, values, sigma / scale, spots, denoiser.lattice or ())


@torch.inference_mode()
def noise_in_movie(stretch: "Stretch", movie: "Movie") -> NDArray:
    """Each plane's is the same, whichever others are wanted with it."""
    wanted, device = stretch.wanted, stretch.denoisers[0].device
    around = widened(slice(wanted.start, wanted.stop), CONTEXT, len(stretch.planes))
    planes, scores = range(around.start, around.stop), Scores(chance(stretch.denoisers[0], 8, 128))
    noise, sigma, spots, least = _low_rank_noise(stretch, movie, planes, scores)
    result, skipped = np.empty((len(wanted), *noise.shape[1:]), np.float32), planes.index(wanted[0])
    for at in chunks(noise[skipped : skipped + len(wanted)]):
        rows = slice(at.start + skipped, at.stop + skipped)
        (outer,), (inner,) = with_halo((rows,), (CONTEXT,), (len(planes),))
        weights = unexplained(scores, noise[outer] / sigma[outer].clamp(min=1e-30), inner)
        for row, weight in enumerate(weights, rows.start):
            stretch.check()
            weight = ramp(least[row] + (1 - least[row]) * weight, (_NEGLIGIBLE, 1))
            found = noise[row]
            if weight.any():
                merged = stretch.noise_of(planes[row]).astype(np.float32)
                found = found.lerp(upload(merged, device), weight)
            found = _measurements_kept(stretch, planes[row], found, sigma[row], spots[row])
            result[row - skipped] = download(found)
    return result
