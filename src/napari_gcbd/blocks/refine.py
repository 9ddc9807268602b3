"""Correcting the blocks' noise by how the base network responds to the whole image.

A denoiser is a prior on scenes, so it says which noise makes the image most likely. If r is the
noise that it predicts and J = ∂r/∂y, then in every band and at every level

    ∂ log p(y) / ∂C  ∝  r² − C·J,   so   C ← r² / J        (MacKay's update)

J is measured by adding a little more noise. Unlike the blocks, this also reads the busy parts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.curve import Curve
from napari_gcbd.blocks.leak import is_correlated, is_processed_colour
from napari_gcbd.blocks.profile import RADIUS, Profile, to_opponent
from napari_gcbd.blocks.response import NEARLY_CLEAN, Response, respond, sample_parts
from napari_gcbd.blocks.windows import Window
from napari_gcbd.network.base import base_network
from napari_gcbd.progress import Monitor

_MOST_ROUNDS = 4
_OVERSHOOT = 1.3  # the network partly believes what it is told, which slows the update
_DEAD_ZONE = 0.04  # in log power, where J is one: the network is no perfect prior
_FEWEST_FREEDOMS = 200
_TOO_HEAVY_TAILS = 3.0  # excess kurtosis, from which the update's Gaussian noise is too far off
_TOO_UNEVEN = 0.32
_MOST_UNEVEN = 1.5


def _beyond(log_ratio: NDArray, dead_zone: NDArray | float) -> NDArray:
    return np.sign(log_ratio) * np.clip(np.abs(log_ratio) - dead_zone, 0, 1.4)


def _band_correction(seen: Response, weight: NDArray, spectrum: NDArray) -> NDArray:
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


def _corrected(profile: Profile, seen: Response) -> Profile:
    passed = (seen.answer * seen.probe).sum((2, 3))
    # Where the network takes little for noise, what it does take is the most likely to be scene.
    weight = seen.share_taken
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


def refined(blocks: BlockSet, windows: Sequence[Window], monitor: Monitor) -> BlockSet | None:
    """The corrected blocks. None if they prove to be texture: noise is everywhere, and it is not.

    A camera's own processing makes colour noise as uneven as texture, so only grey is judged.
    """
    profile, rng = blocks.profile, np.random.default_rng(0)
    parts, processed = sample_parts(windows, profile), is_processed_colour(profile.spectrum)
    suspect = is_correlated(profile.spectrum) and not processed
    gaussian = processed or _excess_kurtosis(blocks) < _TOO_HEAVY_TAILS
    if not parts or not (gaussian or suspect):
        return blocks
    network = base_network(len(profile.curves))
    for turn in range(_MOST_ROUNDS):
        responses = []
        for image, usable in parts:
            monitor.check()
            responses.append(respond(network, profile, image, usable, rng))
        seen = Response(*map(np.concatenate, zip(*responses, strict=True)))
        if turn == 0:
            if suspect and seen.unevenness > _TOO_UNEVEN:
                return None
            if not gaussian or np.median(seen.share_taken) < NEARLY_CLEAN:
                return blocks
        before, profile = profile, _corrected(profile, seen)
        moved = [p.sigma(seen.level).mean() ** 2 * p.spectrum for p in (before, profile)]
        if np.abs(bands.pool(np.log(moved[0] / moved[1]))).mean() < 0.02:
            break
    if processed:  # the camera has left the least noise in smooth parts, where it is measured
        stronger = min(np.exp(seen.unevenness), _MOST_UNEVEN)
        profile = replace(
            profile, curves=tuple(Curve(c.levels, c.variances * stronger) for c in profile.curves)
        )
    return blocks.reshaped(profile)
