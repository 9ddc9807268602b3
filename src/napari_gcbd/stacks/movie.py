"""Denoising a movie with all its frames: the low-rank model, and the network where that fails."""

from collections.abc import Hashable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.tiles import PILE, spans, widened, with_halo
from napari_gcbd.denoiser.transfer import download, upload
from napari_gcbd.devices import CPU, uploaded
from napari_gcbd.keeping.filters import ramp
from napari_gcbd.keeping.plane import noise_alone
from napari_gcbd.network.unet import REACH
from napari_gcbd.stacks.changes import CONTEXT, unexplained
from napari_gcbd.stacks.filters import chunks
from napari_gcbd.stacks.scores import Scores
from napari_gcbd.stacks.slab import noise_in_slab
from napari_gcbd.stacks.window import ModelledWindow, chance, model_window
from napari_gcbd.stacks.windows import FEWEST_FRAMES

if TYPE_CHECKING:
    from napari_gcbd.stacks.stretch import Movie, Stretch

_NEGLIGIBLE = 0.02  # a weight of the network that is not worth computing it for
_ALIKE = 0.75  # a ratio of variances. A choice: flicker and mild bleaching stay above it


def _modelled(
    stretch: "Stretch", movie: "Movie", planes: dict[Hashable, int], scores: Scores
) -> ModelledWindow:
    """Of planes by their checksums. The tile before may have left it, which halves the work."""
    key, shelf = (stretch.channel, stretch.corner, list(planes)), stretch.last_window
    with suppress(IndexError):
        left, window = shelf.pop()
        if left == key:
            return window
        del window
    window = model_window(stretch, movie, list(planes.values()), scores)
    # On a GPU tiles run side by side, each on its own stream.
    if max(planes.values()) >= stretch.wanted.stop and window.noise.device == CPU:
        shelf.append((key, window))
    return window


def _network_share(frames: int, relative_variance: NDArray) -> NDArray:
    """Even on a still scene. In a short movie, the two err about equally, and differently.

    The model weighs frames alike, so it is worth fewer to one much quieter or noisier than most.
    """
    likeness = np.minimum(relative_variance, 1 / relative_variance)
    worth = frames * (likeness / _ALIKE).clip(1e-3, 1) ** 2
    return (1.5 / worth - 1.5 / 16).clip(0, 1)


def _low_rank_noise(
    stretch: "Stretch", movie: "Movie", planes: range, scores: Scores
) -> tuple[Tensor, Tensor, Tensor, NDArray]:
    """The noise by the windows' models, its sigma, their spots, and the network's least share."""
    start, device = stretch.first, stretch.denoisers[0].device
    noise, sigma, spots = torch.zeros(3, len(planes), *stretch.planes[0].shape, device=device)
    least = np.zeros(len(planes))
    for window, shares in movie.windows.shares(range(start + planes.start, start + planes.stop)):
        inside = range(window.start - start, window.stop - start)
        checksums = {plane: own for plane in inside if (own := stretch.checksums[plane])}
        distinct: dict[Hashable, int] = {}  # a repeat brings no new noise
        for plane, checksum in checksums.items():
            distinct.setdefault(checksum, plane)
        rows = [row for row, plane in enumerate(planes) if shares[row] and plane in checksums]
        if len(distinct) < FEWEST_FRAMES:
            least += shares
        elif rows:
            *found, relative = _modelled(stretch, movie, distinct, scores)
            frames = [list(distinct).index(checksums[planes[row]]) for row in rows]
            least[rows] += shares[rows] * _network_share(len(distinct), relative[frames])
            for row, frame in zip(rows, frames, strict=True):
                for part, total in enumerate((noise, sigma, spots)):
                    total[row].add_(found[part][frame], alpha=shares[row])
            del found  # the next window needs the room
    return noise, sigma, spots, least


def _weights(scores: Scores, noise: Tensor, sigma: Tensor, least: NDArray, own: slice) -> Tensor:
    """Of the network's noise, at each pixel of the `own` frames."""
    weights = torch.empty_like(noise[own, :1])
    for at in chunks(noise[own]):
        rows = slice(at.start + own.start, at.stop + own.start)
        (outer,), (inner,) = with_halo((rows,), (CONTEXT,), (len(noise),))
        found = unexplained(scores, noise[outer] / sigma[outer].clamp(min=1e-30), inner)
        share = uploaded(least[rows, None, None, None], noise.device)
        weights[at] = ramp(share + (1 - share) * found, (_NEGLIGIBLE, 1))
    return weights


def _mend(stretch: "Stretch", movie: "Movie", noise: Tensor, weights: Tensor) -> None:
    """Blends the network's noise into the model's, in runs of the frames that need it."""
    needed = np.flatnonzero(download(weights.flatten(1).any(1)))
    gaps = np.flatnonzero(np.diff(needed) > (REACH if movie.merges else 1))
    for run in np.split(needed, gaps + 1) if len(needed) else ():
        rows = slice(run[0], run[-1] + 1)
        planes = stretch.wanted[rows]
        if movie.merges:
            found = noise_in_slab(stretch, planes)
        else:
            found = stretch.noise_apart(planes) / stretch.scales(planes)
        noise[rows].lerp_(uploaded(found, noise.device), weights[rows])


def _measurements_kept(
    stretch: "Stretch", planes: range, noise: Tensor, sigma: Tensor, spots: Tensor
) -> Tensor:
    """Each frame keeps its own light, place by place, and counts stay positive."""
    values = np.stack([stretch.denoisers[p].prepared(stretch.values(p))[0] for p in planes])
    parts = noise, upload(values, noise.device), sigma, sigma > 0, spots
    piled, levels, sigmas, good, templates = (part.flatten(0, 1) for part in parts)
    lattice = stretch.denoisers[planes[0]].lattice or ()
    kept = noise_alone(piled, levels, sigmas, good, lattice, templates)
    modelled = sigma.flatten(1).any(1)[:, None, None, None]
    return kept.unflatten(0, noise.shape[:2]).where(modelled, noise)


@torch.inference_mode()
def noise_in_movie(stretch: "Stretch", movie: "Movie") -> NDArray:
    """In each plane's working units. It is the same, whichever others are wanted with it."""
    wanted = stretch.wanted
    around = widened(slice(wanted.start, wanted.stop), CONTEXT, len(stretch.planes))
    planes, scores = range(around.start, around.stop), Scores(chance(stretch.denoisers[0], 8, 128))
    noise, sigma, spots, least = _low_rank_noise(stretch, movie, planes, scores)
    own = slice(wanted.start - around.start, wanted.stop - around.start)
    _mend(stretch, movie, noise[own], _weights(scores, noise, sigma, least, own))
    result = np.empty((len(wanted), *noise.shape[1:]), np.float32)
    for at in spans(len(wanted), max(1, PILE // noise[0].numel())):
        stretch.check()
        parts = (part[own][at] for part in (noise, sigma, spots))
        result[at] = download(_measurements_kept(stretch, wanted[at], *parts))
    return result
