"""Correcting the blocks' noise by how the base network responds to the whole image.

A denoiser is a prior on scenes, so it says which noise makes the image most likely. If r is the
noise that it predicts and J = ∂r/∂y, then in every band and at every level

    ∂ log p(y) / ∂C  ∝  r² − C·J,   so   C ← r² / J        (MacKay's update)

J is measured by adding a little more noise. Unlike the blocks, this also reads the busy parts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.blocks import bands
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.curve import Curve
from napari_gcbd.blocks.leak import is_correlated
from napari_gcbd.blocks.profile import RADIUS, Profile, to_opponent
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser.base import base_network, network_inputs
from napari_gcbd.denoiser.network import UNet
from napari_gcbd.progress import Monitor

_PIXELS = 2**18
_MOST_ROUNDS = 4
_NUDGE = 0.1  # of sigma
_OVERSHOOT = 1.3  # the network partly believes what it is told, which slows the update
_DEAD_ZONE = 0.04  # in log power, where J is one: the network is no perfect prior
_FEWEST_FREEDOMS = 200
_TOO_HEAVY_TAILS = 3.0  # excess kurtosis, from which the update's Gaussian noise is too far off
_NEARLY_CLEAN = 0.15  # J, below which the network has too little to go by
_TOO_UNEVEN = 0.32
_MOST_UNEVEN = 1.5


class _Response(NamedTuple):
    """Blocks in units of sigma."""

    removed: NDArray  # r
    probe: NDArray
    answer: NDArray  # J·probe
    level: NDArray


def _squares(image: NDArray) -> NDArray:
    samples, side = len(image), bands.SIZE
    grid = image.reshape(samples, image.shape[1] // side, side, -1, side)
    return grid.transpose(1, 3, 0, 2, 4).reshape(-1, samples, side, side)


def _parts(windows: Sequence[Window], profile: Profile) -> list[tuple[NDArray, NDArray]]:
    """The middles of some windows in working units, and which of their squares are usable."""
    parts, side = [], int((_PIXELS / min(len(windows), 4)) ** 0.5)
    for window in windows:
        sizes = [min(n, side) // bands.SIZE * bands.SIZE for n in window.good.shape]
        spans = zip(window.good.shape, sizes, strict=True)
        middle = tuple(slice((n - size) // 2, (n + size) // 2) for n, size in spans)
        good = window.good[middle]
        if good.size and (usable := _squares(good[None]).all((1, 2, 3))).any():
            values = profile.units.convert(window.values[:, *middle]).clip(-1e9, 1e9)
            parts.append((filled(values, np.broadcast_to(good, values.shape)).astype("f4"), usable))
        if sum(image[0].size for image, _ in parts) >= 0.9 * _PIXELS:
            break
    return parts


@torch.inference_mode()
def _respond(
    network: UNet, profile: Profile, image: NDArray, usable: NDArray, rng: Generator
) -> _Response:
    def predict(values: NDArray) -> NDArray:
        return network(*network_inputs(values[None], profile, torch.device("cpu")))[0].numpy()

    removed = predict(image)
    sigma = profile.sigma((image - removed)[None])[0]
    probe = bands.gaussian_field(profile.spectrum, image.shape[1:], rng)
    answer = (predict(image + _NUDGE * sigma * probe) - removed) / _NUDGE
    fields = removed / sigma, probe, answer / sigma, image - removed
    *blocks, scene = (_squares(field)[usable] for field in fields)
    return _Response(*blocks, scene.mean((2, 3)))


def _beyond(log_ratio: NDArray, dead_zone: NDArray | float) -> NDArray:
    return np.sign(log_ratio) * np.clip(np.abs(log_ratio) - dead_zone, 0, 1.4)


def _band_correction(seen: _Response, weight: NDArray, spectrum: NDArray) -> NDArray:
    """The factor by which each coefficient's power is to change."""
    removed, probe, answer = (bands.dct2(to_opponent(b)) for b in seen[:3])
    taken, passed, given = (
        bands.pool(np.average(power, axis=0, weights=weight))
        for power in (removed**2, answer * probe, probe**2)
    )
    j = np.clip(passed / given, 1e-3, None)
    ratio = (taken / bands.pool(spectrum) + 0.02) / (j + 0.02)
    change = _OVERSHOOT * _beyond(np.log(ratio), _DEAD_ZONE / np.sqrt(j))
    change[:, 0, 0] = (change[:, 0, 1] + change[:, 1, 0]) / 2
    return np.exp(ndimage.gaussian_filter(bands.unpool(change), 0.7, mode="nearest", axes=(1, 2)))


def _level_correction(
    curve: Curve, level: NDArray, taken: NDArray, passed: NDArray, weight: NDArray
) -> NDArray:
    """The factor by which the variance at each knot is to change, beside that of all levels."""
    knots = np.arange(len(curve.levels))
    near = weight * np.exp(-0.35 * (np.interp(level, curve.levels, knots) - knots[:, None]) ** 2)
    passed = passed.clip(1e-9)
    passed *= (weight @ taken) / (weight @ passed)
    ratio = (near @ taken + _FEWEST_FREEDOMS) / (near @ passed + _FEWEST_FREEDOMS)
    return np.exp(_beyond(np.log(ratio), _DEAD_ZONE).clip(-0.7, 0.7))


def _corrected(profile: Profile, seen: _Response) -> Profile:
    passed = (seen.answer * seen.probe).sum((2, 3))
    # Where the network takes little for noise, what it does take is the most likely to be scene.
    weight = _share_taken(seen)
    spectrum = profile.spectrum * _band_correction(seen, weight, profile.spectrum)
    taken, curves = (seen.removed**2).sum((2, 3)), []
    for s, curve in enumerate(profile.curves):
        factor = _level_correction(curve, seen.level[:, s], taken[:, s], passed[:, s], weight)
        curves.append(Curve(curve.levels, curve.variances * factor * spectrum.mean()))
    return replace(profile, curves=tuple(curves), spectrum=spectrum / spectrum.mean())


def _excess_kurtosis(blocks: BlockSet) -> float:
    """Of the finer detail, which scene does not reach."""
    fine = bands.idct2(bands.dct2(blocks.examples[0].mean(1)) * (RADIUS > 4)).astype(np.float64)
    return float((fine**4).mean() / ((fine**2).mean() ** 2 + 1e-30) - 3)


def _share_taken(seen: _Response) -> NDArray:
    """J in each block."""
    return ((seen.answer * seen.probe).sum((1, 2, 3)) / (seen.probe**2).sum((1, 2, 3))).clip(
        0.01, 1
    )


def _unevenness(seen: _Response) -> float:
    """How far the quietest blocks fall below the usual one, in log power, beyond chance."""
    j = _share_taken(seen)
    if (clear := j > _NEARLY_CLEAN).sum() < 20:
        return 0.0
    real, chance = (
        np.ptp(np.log(np.quantile(power[clear], (0.05, 0.5)) + 1e-12))
        for power in ((seen.removed**2).sum((1, 2, 3)) / j, (seen.probe**2).sum((1, 2, 3)))
    )
    return float(np.sqrt(max(real**2 - chance**2, 0)))


def refined(blocks: BlockSet, windows: Sequence[Window], monitor: Monitor) -> BlockSet | None:
    """The corrected blocks. None if they prove to be texture: noise is everywhere, and it is not.

    A camera's own processing makes colour noise as uneven as texture, so only grey is judged.
    """
    profile, rng = blocks.profile, np.random.default_rng(0)
    parts, correlated = _parts(windows, profile), is_correlated(profile.spectrum)
    processed = correlated and len(profile.curves) == 3
    suspect = correlated and not processed
    gaussian = processed or _excess_kurtosis(blocks) < _TOO_HEAVY_TAILS
    if not parts or not (gaussian or suspect):
        return blocks
    network = base_network(len(profile.curves))
    for turn in range(_MOST_ROUNDS):
        responses = []
        for image, usable in parts:
            monitor.check()
            responses.append(_respond(network, profile, image, usable, rng))
        seen = _Response(*map(np.concatenate, zip(*responses, strict=True)))
        if turn == 0:
            if suspect and _unevenness(seen) > _TOO_UNEVEN:
                return None
            if not gaussian or np.median(_share_taken(seen)) < _NEARLY_CLEAN:
                return blocks
        before, profile = profile, _corrected(profile, seen)
        moved = [p.sigma(seen.level).mean() ** 2 * p.spectrum for p in (before, profile)]
        if np.abs(bands.pool(np.log(moved[0] / moved[1]))).mean() < 0.02:
            break
    if processed:  # the camera has left the least noise in smooth parts, where it is measured
        stronger = min(np.exp(_unevenness(seen)), _MOST_UNEVEN)
        profile = replace(
            profile, curves=tuple(Curve(c.levels, c.variances * stronger) for c in profile.curves)
        )
    return blocks.reshaped(profile)
