"""The one measurement of a noise: from some windows to a profile, and each window's field."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.cells import (
    SMALLEST_SIDE,
    Reading,
    read_votes,
    read_with_belief,
    reader_on,
)
from napari_gcbd.blocks.profile.curve import Curve
from napari_gcbd.blocks.profile.curve_fit import fit_curve
from napari_gcbd.blocks.profile.evening import Shown, evened
from napari_gcbd.blocks.profile.field import log_field
from napari_gcbd.blocks.profile.noise_profile import LARGEST, Basis, NoiseProfile, Units
from napari_gcbd.blocks.profile.tails import with_tails
from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.devices import CPU, uploaded
from napari_gcbd.learning.network.reader import Votes
from napari_gcbd.presets import Grain
from napari_gcbd.progress import Monitor
from napari_gcbd.signal import bands

# Enough for a spectrum, and for two medians. They bound the time.
_VOTING_PIXELS, _MEDIAN_PIXELS = 2**19, 100_000
# Tuned:
_HIDDEN = {1: 0.3, 3: 0.45}  # the surest level's uncertainty, by the number of samples
_SURELY = 2.0  # log odds, from which a grain is noise
_FINER, _STRAY = 4, 0.05  # times a beam's power; and the share of the noise that may lie over that
_SURE_BAND = 0.1  # the uncertainty that white noise leaves in a band
_MOST_EXCESS = 0.5  # over that, of the uncertainty by which a band is raised
_ROUNDS = 2  # of taking the field out and fitting the curve again
_MOST_DECADES = 140  # of the noise either side of 1: its variance must fit in float64
_EVEN = 0.01  # the mean size of a log field that is not worth another round


class Measurement(NamedTuple):
    """The lists have an entry for each of `windows`: those that could be read."""

    profile: NoiseProfile
    windows: list[Window]
    readings: list[Reading]
    log_fields: list[Tensor]

    def on(self, basis: Basis) -> "Measurement":
        return self._replace(profile=replace(self.profile, basis=basis))


def working_units(windows: Sequence[Window]) -> Units | None:
    """The median, and the typical step between neighbours. None where nothing varies."""
    if not windows:
        return None
    values = np.hstack([_where(w.good, w.values) for w in windows])
    steps = np.hstack([_where(w.good[:, 1:] & w.good[:, :-1], np.diff(w.noisy)) for w in windows])
    thinned = max(1, steps.shape[1] // _MEDIAN_PIXELS) | 1
    sizes = [np.abs(s[s != 0]) for s in steps[:, ::thinned]]
    if not all(len(s) for s in sizes):
        return None
    scale = np.array([np.median(s) for s in sizes])
    if np.abs(np.log10(scale)).max() > _MOST_DECADES:
        raise GCBDError(
            f"Neighbouring pixels differ by about {scale[0]:.0e}, which is too far from 1 to "
            "compute with. Check the file's data type and byte order, or rescale the image."
        )
    return Units(np.median(values[:, ::thinned], axis=1), scale)


def _where(mask: NDArray, values: NDArray) -> NDArray:
    """`values[:, mask]`, which is several times slower."""
    return np.stack([plane[mask] for plane in values])


def tensors(window: Window, units: Units) -> tuple[Tensor, Tensor]:
    """In working units with bad pixels filled, and which pixels count."""
    if window.difference is not None:
        units = replace(units, offset=0 * units.offset)
    return _in_units(window.noisy, window.good, units), uploaded(window.counted[None], CPU)


def _shown(window: Window, units: Units) -> Shown:
    mean = None if window.mean is None else _in_units(window.mean, window.good, units)
    return Shown(*tensors(window, units), mean)


def _in_units(pixels: NDArray, good: NDArray, units: Units) -> Tensor:
    values = units.convert(pixels).clip(-LARGEST, LARGEST)
    return uploaded(filled(values, np.broadcast_to(good, values.shape)), CPU)


def is_readable(window: Window) -> bool:
    return min(window.good.shape) >= SMALLEST_SIDE and bool(window.counted.any())


def measure(
    windows: Sequence[Window], monitor: Monitor, grain: Grain = "auto"
) -> Measurement | None:
    """None where no window has noise to read. In doubt, a grain is taken for specimen."""
    windows = list(filter(is_readable, windows))
    if (units := working_units(windows)) is None:
        return None
    planes = evened([_shown(window, units) for window in windows])
    spectrum, uncertainty = _spectrum(planes, grain == "noise", monitor)
    read = partial(_given_spectrum, windows, planes, units, uncertainty, monitor)
    if grain == "specimen":
        white, _ = read(np.ones_like(spectrum))
        return white and _less_detail(white.on("specimen"))
    # A single dish's noise lacks its beam. Emission has it too, so the doubt below still holds.
    beam = windows[0].beam if len(spectrum) == 1 else None
    given = beam.spectrum if beam and _fits_under(spectrum, beam.spectrum) else None
    found, log_odds = read(spectrum if given is None else given)
    if found is None or grain == "noise":
        return found and found.on("noise")
    grainy = found.profile.is_correlated
    # A difference of exposures is noise, unless the specimen surely shows in it.
    needed = _SURELY if windows[0].difference is None else -_SURELY
    # Dense detail that was smoothed with its noise has that spectrum, and hides the strength.
    hidden = given is None and found.profile.least_uncertainty > _HIDDEN[len(spectrum)]
    if (log_odds > needed and not hidden) or (log_odds > 0 and not grainy):
        return _less_detail(found)
    white, _ = read(np.ones_like(spectrum))
    return white and _less_detail(white.on("doubt" if grainy else "sure"))


def _less_detail(found: Measurement) -> Measurement:
    """Where detail may have been read as noise, a level has no more than any brighter one can."""

    def rising(curve: Curve) -> Curve:
        most = np.minimum.accumulate((curve.variances * np.exp(2 * curve.uncertainty))[::-1])[::-1]
        return replace(curve, variances=np.minimum(curve.variances, most))

    profile = found.profile
    if not profile.may_hold_detail:
        return found
    return found._replace(profile=replace(profile, curves=tuple(map(rising, profile.curves))))


def _fits_under(read: NDArray, given: NDArray) -> bool:
    """Whether the reader found no noise that is finer than a spectrum allows."""
    return bool(np.minimum(read, _FINER * given).sum() > (1 - _STRAY) * read.sum())


def _given_spectrum(
    windows: list[Window],
    planes: Sequence[Shown],
    units: Units,
    uncertainty: NDArray,
    monitor: Monitor,
    spectrum: NDArray,
) -> tuple[Measurement | None, float]:
    """With the log odds that this spectrum suits the noise better than a white one."""
    readings, total, weight = [], 0.0, 0.0
    for plane in planes:
        monitor.check()
        reading, belief = read_with_belief(plane.values, plane.good, spectrum)
        total += float((belief.weight * belief.log_odds).sum())
        weight += float(belief.weight.sum())
        readings.append(plane.as_given(reading))
    if not weight:
        return None, 0.0
    curves, log_fields = pooled(readings)
    profile = NoiseProfile(units, curves, spectrum, windows[0].sparse, uncertainty)
    found = Measurement(with_tails(profile, windows, readings), windows, readings, log_fields)
    return found, total / weight


@torch.inference_mode()
def _spectrum(
    planes: Sequence[Shown], correlated: bool, monitor: Monitor
) -> tuple[NDArray, NDArray]:
    votes, pixels = [], 0
    for values, good, *_ in planes:
        monitor.check()
        votes.append(read_votes(values, good, correlated))
        if (pixels := pixels + int(good.sum())) >= _VOTING_PIXELS:
            break
    total = Votes(*(torch.stack(parts).sum(0) for parts in zip(*votes, strict=True)))
    log_power, uncertainty = (part[0].double().numpy() for part in reader_on(CPU).spectrum(total))
    # The reader gives each band's median. Its mean, which least squares needs, lies above that.
    spectrum = bands.unpool(
        np.exp(log_power + 2 * (uncertainty - _SURE_BAND).clip(0, _MOST_EXCESS))
    )
    return spectrum / spectrum.mean(), uncertainty


def log_sigma_at(curves: Sequence[Curve], level: Tensor) -> Tensor:
    """For levels of shape (samples, ...)."""
    sigma = [curve.sigma(part) for curve, part in zip(curves, level.numpy(), strict=True)]
    return uploaded(np.log(sigma), CPU)


def pooled(readings: Sequence[Reading]) -> tuple[tuple[Curve, ...], list[Tensor]]:
    """The curves and the fields, fitted in turn. What both could explain goes to the curves."""

    def joined(parts: Sequence[Tensor]) -> NDArray:
        return torch.cat([part.flatten(1) for part in parts], dim=1).numpy()

    level, log_sigma, uncertainty, usable = map(joined, zip(*readings, strict=True))
    log_fields = [torch.zeros_like(reading.level) for reading in readings]
    for _ in range(1 + _ROUNDS):
        even = log_sigma - joined(log_fields)
        curves = tuple(map(fit_curve, level, even, uncertainty, usable))
        log_fields = [log_field(read, log_sigma_at(curves, read.level)) for read in readings]
        if np.abs(joined(log_fields)).mean() < _EVEN:
            break
    return curves, log_fields
