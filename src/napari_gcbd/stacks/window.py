"""The low-rank model of one window of a movie, from its frames as stored to their noise."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays import bands
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.transfer import download, upload
from napari_gcbd.devices import mixed_precision, uploaded
from napari_gcbd.keeping.filters import ramp
from napari_gcbd.keeping.plane import noise_alone
from napari_gcbd.keeping.spreads import spreads_of
from napari_gcbd.network.inputs import NoiseMaps, local_mean
from napari_gcbd.network.trunk import padded
from napari_gcbd.profile.fixed_pattern import FixedPattern
from napari_gcbd.stacks.drift import measure_drift, moved
from napari_gcbd.stacks.filters import along_time, chunks, filter_matrix
from napari_gcbd.stacks.flashes import Flash, take_flashes
from napari_gcbd.stacks.low_rank import PATCH, denoised_changes
from napari_gcbd.stacks.measurements import (
    Mean,
    Spots,
    brief_spots,
    keep_traces,
    lasting_sources,
)
from napari_gcbd.stacks.scores import Scores

if TYPE_CHECKING:
    from napari_gcbd.stacks.stretch import Movie, Stretch

_FIELDS = 2  # frames on which the field is read; it belongs to the instrument, and hardly changes
_STRENGTH_STEP = 1.5  # in sigma. A choice: a steady movie's frames all stay within half of it
_MAP_MARGIN = 1.1  # on a map's sigma: its course was chosen partly for the noise that it gathers
_OUTLIER = (5.0, 8.0)  # sigmas beyond both frames beside it, and five photons
_PHOTONS = 5.0
_MIRRORS, _FRAMES_FOR_A_VIEW = ((), (2, 3), (2,), (3,)), 4
_UNSEEN = 1e-4  # the weight of a filled pixel, which counts only if no frame has a good one there


class Frames(NamedTuple):
    """Each is (frames, samples, height, width), in the working units of the first frame."""

    values: Tensor  # with bad pixels filled
    variance: Tensor
    good: Tensor


class ModelledWindow(NamedTuple):
    """Each has an entry for each frame."""

    noise: Tensor  # in each frame's own working units, and zero on bad pixels
    sigma: Tensor  # likewise
    spots: Tensor  # their templates
    relative_variance: NDArray  # over the window's


def chance(denoiser: ChannelDenoiser, frames: int, side: int) -> Tensor:
    """Frames of noise alone, with the profile's spectrum and a sigma of 1. Always the same."""
    shape, rng = (side, frames * side), np.random.default_rng(0)
    field = bands.gaussian_field(denoiser.profile.spectrum, shape, rng)
    return upload(np.stack(np.split(field, frames, 2)), denoiser.device)


def _read(stretch: "Stretch", planes: list[int]) -> Frames:
    first = stretch.denoisers[planes[0]]
    units, device = first.profile.units, first.device

    def field_of(plane: int) -> Tensor:
        stretch.check()
        found = stretch.denoisers[plane].field_in(stretch.values(plane), stretch.variance(plane))
        return upload(found, device)

    def column(values: NDArray) -> Tensor:
        return upload((values / units.scale).astype(np.float32)[:, None, None], device)

    shape = len(planes), *stretch.planes[0].shape
    kinds = torch.float32, torch.float32, torch.bool
    frames = Frames(*(torch.empty(shape, dtype=kind, device=device) for kind in kinds))
    excess = np.empty(len(planes))
    for t, plane in enumerate(planes):
        stretch.check()
        denoiser = stretch.denoisers[plane]
        values, good = (upload(a, device) for a in denoiser.prepared(stretch.values(plane)))
        sigma = denoiser.table.sigma(local_mean(values[None]))[0]
        excess[t] = (values / sigma.mean()).diff(dim=1).diff(dim=2).abs().mean().item()
        scale = column(denoiser.profile.units.scale)
        frames.values[t] = values * scale + column(denoiser.profile.units.offset - units.offset)
        frames.variance[t], frames.good[t] = (sigma * scale).square_(), good
    given = stretch.variances[planes[0]] is not None
    for alike in np.arange(len(planes))[:, None] if given else _of_one_strength(excess):
        sampled = alike[len(alike) // 4 :: max(1, len(alike) // 2)][:_FIELDS]
        field = torch.stack([field_of(planes[t]) for t in sampled]).mean(0).square_()
        for t in alike:
            frames.variance[t] *= field
    return frames


def _of_one_strength(excess: NDArray) -> list[NDArray]:
    """Frames whose fine detail, over the curve's sigma, is alike. They can share a field."""
    excess = np.fmax(excess, 1e-30)  # a frame of one row has none
    steps = np.rint(np.log(excess / np.median(excess)) / np.log(_STRENGTH_STEP))
    return [np.flatnonzero(steps == step) for step in np.unique(steps)]


def _registered(frames: Frames, corners: NDArray, shape: tuple[int, ...]) -> Frames:
    """On a canvas that holds them all. What a frame does not cover is bad."""
    values, variance, good = (part.new_empty(*part.shape[:2], *shape) for part in frames)
    for t, corner in enumerate(corners):
        values[t] = moved(frames.values[t], corner, shape)
        variance[t] = moved(frames.variance[t], corner.round(), shape)
        good[t] = moved(F.pad(frames.good[t].float(), (1,) * 4), corner.round() + 1, shape) > 0
    return Frames(values, variance, good)


def _drop_outliers(frames: Frames, gain: Tensor) -> None:
    """A pixel that is far out in one frame would mark them all. It stays there, as a residual."""
    values, variance, _ = frames
    last = len(values) - 1
    for t in range(len(values)):
        before, after = values[abs(t - 1)], values[last - abs(last - t - 1)]
        excess = values[t] - values[t].clamp(before.minimum(after), before.maximum(after))
        limit = variance[t].sqrt() + gain * (_PHOTONS / _OUTLIER[1])
        values[t] -= excess * ramp(excess.abs() / limit, _OUTLIER)


def _denoised(
    denoiser: ChannelDenoiser, spectrum: NDArray, maps: Tensor, sigma: Tensor, slope: Tensor
) -> Tensor:
    signature = upload(bands.signature(spectrum)[None], denoiser.device)
    images, told = padded(maps), NoiseMaps(padded(sigma), padded(slope), signature)
    with mixed_precision(denoiser.device, denoiser.bf16):
        noise = denoiser.network(images, local_mean(images), told).float()
    return maps - noise[..., : maps.shape[2], : maps.shape[3]]


def _denoised_maps(denoiser: ChannelDenoiser, maps: Tensor, variance: Tensor) -> Tensor:
    sigma = _MAP_MARGIN * variance.sqrt()
    return _denoised(denoiser, denoiser.profile.spectrum, maps, sigma, torch.zeros_like(sigma))


def _mean(values: Tensor, good: Tensor) -> Tensor:
    total = sum((values[at] * (good[at] + _UNSEEN)).sum(0) for at in chunks(values))
    return total / (good.sum(0) + _UNSEEN * len(good))


def _gain(denoiser: ChannelDenoiser, mean: Tensor) -> Tensor:
    """d(variance)/d(level): what one photon adds."""
    curve = denoiser.table.maps(local_mean(mean[None]))
    return (curve.slope * curve.sigma)[0].clamp_(min=0)


def _share_left(pattern: FixedPattern, frames: Any) -> Any:
    """Of a frame's variance, in a mean of so many."""
    return pattern.share + (1 - pattern.share) / frames


def _mean_and_denoised(denoiser: ChannelDenoiser, frames: Frames, pattern: FixedPattern) -> Mean:
    mean, variance = _mean(frames.values, frames.good), _mean(frames.variance, frames.good)
    share = _share_left(pattern, frames.good.sum(0).clamp(min=1))
    sigma = (variance * share).sqrt_()
    spectrum = pattern.left_in_mean(denoiser.profile.spectrum, len(frames.good))
    slope = _gain(denoiser, mean) * share / sigma
    # It is in every frame, so the more frames there are, the more views it is worth.
    views = [
        _denoised(denoiser, spectrum, *(a[None].flip(axes) for a in (mean, sigma, slope))).flip(
            axes
        )
        for axes in _MIRRORS[: max(1, len(frames.good) // _FRAMES_FOR_A_VIEW)]
    ]
    noise = noise_alone(mean - torch.cat(views).mean(0), mean, sigma, torch.ones_like(mean), ())
    return Mean(mean, mean - noise, sigma, spectrum)


def _drop_pattern(frames: Frames, denoiser: ChannelDenoiser, pattern: FixedPattern) -> None:
    """It stays on the sensor, so it must go before the frames are moved."""
    mean, clean, *_ = _mean_and_denoised(denoiser, frames, pattern)
    frames.values.sub_(mean - clean, alpha=pattern.share / _share_left(pattern, len(frames.good)))
    frames.variance.mul_(1 - pattern.share)


def _kept_of_mean(pattern: FixedPattern, in_window: int, in_movie: int) -> float:
    """The share of the noise in a window's mean that stays.

    Each window loses the same faint detail, which no mean of windows brings back. A Wiener filter
    loses at most a quarter of the noise's variance. With this share, the whole movie's mean is
    then no worse than the input's.
    """
    ratio = _share_left(pattern, in_window) / _share_left(pattern, in_movie)
    return max(0.0, (ratio - 4) / (ratio + 4))


def _model(
    stretch: "Stretch", movie: "Movie", denoiser: ChannelDenoiser, frames: Frames, scores: Scores
) -> tuple[Tensor, list[Flash], Spots]:
    """Of registered frames, which it overwrites."""
    values, variance, good = frames
    mean, sigma = _mean(values, good), _mean(variance, good).sqrt_()
    gain = _gain(denoiser, mean)
    torch.where(good, values, mean, out=values)
    _drop_outliers(frames, gain)
    flashes = take_flashes(scores, values, _mean(values, good), sigma, gain / sigma, stretch.check)
    still = _mean_and_denoised(denoiser, frames, movie.pattern)
    mean, clean, lasting = still.raw, still.clean, lasting_sources(still)
    result = denoised_changes(
        values.sub_(mean).mul_(good),
        variance.mul_(1 - movie.pattern.share),
        clean,
        chance(denoiser, len(values), PATCH),
        stretch.corner,
        partial(_denoised_maps, denoiser),
        stretch.check,
    )
    spreads = spreads_of(denoiser.profile.spectrum, denoiser.device)
    spots = Spots(lasting.spots, brief_spots(values, sigma, gain, spreads))
    keep_traces(values, result, lasting.cells)
    result += clean.lerp(mean, _kept_of_mean(movie.pattern, len(values), movie.windows.frames))
    return result, flashes, spots


def _less_flashes(
    denoiser: ChannelDenoiser,
    residual: Tensor,
    sigma: Tensor,
    flashes: list[Flash],
    masks: list[Tensor],
) -> Tensor:
    """The network finds their light in a frame's residual. Faint ones, which it dims, get more."""
    told = (part[None] for part in (residual, sigma, torch.zeros_like(sigma)))
    noise = residual - _denoised(denoiser, denoiser.profile.spectrum, *told)[0]
    noise = noise_alone(noise, residual, sigma, torch.ones_like(sigma), ())
    found, faint = torch.stack(masks).unbind(1)
    noise = residual.lerp(noise, found.amax(0))
    # A bright, wide flash also passes for faint narrow ones.
    for flash, mask in zip(flashes, faint * (1 - (found - faint).amax(0)), strict=True):
        noise -= mask * flash.smoothed(noise)
    return noise


def model_window(
    stretch: "Stretch", movie: "Movie", planes: list[int], scores: Scores
) -> ModelledWindow:
    """Of distinct `planes`."""
    denoiser, size = stretch.denoisers[planes[0]], stretch.planes[0].shape[1:]
    frames = _read(stretch, planes)
    noise, good = frames.values.clone(), frames.good
    # Steadied over time, so that it is not high just where the noise happens to be.
    sigma = along_time(filter_matrix(np.ones(5), len(planes)), frames.variance).sqrt_()
    strengths = download(frames.variance.mean((1, 2, 3)))
    shifts = measure_drift(frames.values, frames.variance.mean(0).sqrt_(), frames.good)
    first = np.floor(-shifts.max(0)).astype(int)
    if shifts.any():
        if movie.pattern.share:
            _drop_pattern(frames, denoiser, movie.pattern)
            movie = replace(movie, pattern=FixedPattern())
        shape = tuple(np.ceil(-shifts.min(0)).astype(int) - first + size)
        frames = _registered(frames, first + shifts, shape)
        stretch = replace(stretch, corner=tuple(first + stretch.corner))
    model, flashes, spots = _model(stretch, movie, denoiser, frames, scores)
    del frames  # a full window needs the room
    templates = torch.empty_like(noise)
    for t in range(len(planes)):
        templates[t] = moved(spots.at(t), -first - shifts[t], size)
        noise[t] -= moved(model[t], -first - shifts[t], size)
        if own := [flash for flash in flashes if flash.frame == t]:
            stretch.check()
            masks = [moved(flash.masks(), (-first - shifts[t]).round(), size) for flash in own]
            noise[t] = _less_flashes(denoiser, noise[t] * good[t], sigma[t], own, masks)
    scale = uploaded(stretch.scales(planes[:1]) / stretch.scales(planes), denoiser.device)
    noise, sigma = (part.mul_(good).mul_(scale) for part in (noise, sigma))
    return ModelledWindow(noise, sigma, templates, strengths / strengths.mean())
