"""Denoising a movie with all its frames: the low-rank model, and the merger where that fails."""

import math
import zlib
from collections.abc import Hashable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from napari_gcbd.arrays.tiles import PILE, extent, spans, widened, with_halo
from napari_gcbd.denoiser.transfer import download, upload
from napari_gcbd.devices import CPU
from napari_gcbd.keeping.filters import highest, highest_in_cells, ramp
from napari_gcbd.keeping.plane import frame_noise
from napari_gcbd.network.trunk import STRIDE, padded
from napari_gcbd.stacks.changes import CONTEXT, unexplained
from napari_gcbd.stacks.filters import chunks
from napari_gcbd.stacks.scores import Scores
from napari_gcbd.stacks.window import ModelledWindow, chance, model_window
from napari_gcbd.stacks.windows import FEWEST_FRAMES

if TYPE_CHECKING:
    from napari_gcbd.stacks.stretch import Movie, Stretch

_NEGLIGIBLE = 0.02  # a weight of the merger that is not worth computing it for
_SURROUNDINGS = 4  # cells of eight pixels that the merger is shown, beyond where it is needed
_CALL_PIXELS = 80**2  # take as long as one more call of the merger does
_ALIKE = 0.75  # a ratio of variances. A choice: flicker and mild bleaching stay above it


def _checksums(stretch: "Stretch", planes: range) -> dict[int, tuple[int, float]]:
    """Of each plane that is not blank."""
    checksums = {}
    for plane in planes:
        values = np.ascontiguousarray(stretch.values(plane))
        if np.fmax.reduce(values, None) > np.fmin.reduce(values, None):
            checksums[plane] = zlib.crc32(values.data), float(np.nansum(values))
    return checksums


def _unit(stretch: "Stretch") -> NDArray:
    """Of all the noise here, since float32 may not hold the image's own. A power of two."""
    return 2 ** np.log2(stretch.denoisers[0].profile.units.scale).round()[:, None, None]


def _scale(stretch: "Stretch", plane: int) -> Tensor:
    """A plane's working unit, in that one."""
    denoiser = stretch.denoisers[plane]
    scale = denoiser.profile.units.scale[:, None, None] / _unit(stretch)
    return upload(scale.astype(np.float32), denoiser.device)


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
        checksums = _checksums(stretch, range(window.start - start, window.stop - start))
        distinct: dict[Hashable, int] = {}  # a repeat brings no new noise
        for plane, checksum in checksums.items():
            distinct.setdefault(checksum, plane)
        rows = [row for row, plane in enumerate(planes) if shares[row] and plane in checksums]
        if len(distinct) < FEWEST_FRAMES:
            least += shares
        elif rows:
            *found, relative = _modelled(stretch, movie, distinct, scores)
            frames = [list(distinct).index(checksums[planes[row]]) for row in rows]
            least[rows] += shares[rows] * _merger_share(len(distinct), relative[frames])
            scale = _scale(stretch, min(distinct.values()))
            for row, frame in zip(rows, frames, strict=True):
                noise[row].addcmul_(found[0][frame], scale, value=shares[row])
                sigma[row].addcmul_(found[1][frame], scale, value=shares[row])
                spots[row].add_(found[2][frame], alpha=shares[row])
            del found  # the next window needs the room
    return noise, sigma, spots, least


def _merged_where(stretch: "Stretch", plane: int, needed: Tensor) -> NDArray:
    """The merger's noise, in boxes round where it is `needed`. Often that is a spot or two."""
    cells = highest_in_cells(padded(needed.float()), STRIDE)
    labels, _ = ndimage.label(download(highest(cells, 2 * _SURROUNDINGS + 1)[0]))
    boxes = [
        tuple(slice(STRIDE * span.start, STRIDE * span.stop) for span in box)
        for box in ndimage.find_objects(labels)
    ]
    if sum(math.prod(extent(box)) + _CALL_PIXELS for box in boxes) >= needed.numel():
        return stretch.noise_of(plane)
    noise = np.zeros(stretch.planes[plane].shape)
    labels = labels.repeat(STRIDE, 0).repeat(STRIDE, 1)[: needed.shape[1], : needed.shape[2]]
    for label, box in enumerate(boxes, 1):
        np.copyto(noise[:, *box], stretch.cut(*box).noise_of(plane), where=labels[box] == label)
    return noise


def _measurements_kept(
    stretch: "Stretch", planes: range, noise: Tensor, sigma: Tensor, spots: Tensor
) -> Tensor:
    """Each frame keeps its own light, place by place, and counts stay positive."""
    denoisers = [stretch.denoisers[plane] for plane in planes]
    values = [d.prepared(stretch.values(p))[0] for d, p in zip(denoisers, planes, strict=True)]
    scale = torch.stack([_scale(stretch, plane) for plane in planes])
    parts = noise / scale, upload(np.stack(values), noise.device), sigma / scale, spots
    piled, levels, sigmas, templates = (part.flatten(0, 1) for part in parts)
    kept = frame_noise(piled, levels, sigmas, templates, denoisers[0].lattice or ())
    modelled = sigma.flatten(1).any(1)[:, None, None, None]
    return (scale * kept.unflatten(0, noise.shape[:2])).where(modelled, noise)


@torch.inference_mode()
def noise_in_movie(stretch: "Stretch", movie: "Movie") -> NDArray:
    """Each plane's is the same, whichever others are wanted with it."""
    wanted, device = stretch.wanted, stretch.denoisers[0].device
    around = widened(slice(wanted.start, wanted.stop), CONTEXT, len(stretch.planes))
    planes, scores = range(around.start, around.stop), Scores(chance(stretch.denoisers[0], 8, 128))
    noise, sigma, spots, least = _low_rank_noise(stretch, movie, planes, scores)
    result, skipped = np.empty((len(wanted), *noise.shape[1:])), planes.index(wanted[0])
    for at in chunks(noise[skipped : skipped + len(wanted)]):
        rows = slice(at.start + skipped, at.stop + skipped)
        (outer,), (inner,) = with_halo((rows,), (CONTEXT,), (len(planes),))
        weights = unexplained(scores, noise[outer] / sigma[outer].clamp(min=1e-30), inner)
        for pile in spans(len(weights), max(1, PILE // noise[0].numel())):
            own = slice(rows.start + pile.start, rows.start + pile.stop)
            found = noise[own].clone()  # the next chunk's context needs the model's own
            for frame, plane, share, weight in zip(
                found, planes[own], least[own], weights[pile], strict=True
            ):
                stretch.check()
                weight = ramp(share + (1 - share) * weight, (_NEGLIGIBLE, 1))
                if weight.any():
                    merged = _merged_where(stretch, plane, weight > 0) / _unit(stretch)
                    frame.lerp_(upload(merged.astype(np.float32), device), weight)
            found = _measurements_kept(stretch, planes[own], found, sigma[own], spots[own])
            result[at][pile] = download(found) * _unit(stretch)
    return result
