"""One plane's noise against a model's: two profiles from the one reader."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.regions import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.curve import Curve
from napari_gcbd.blocks.profile.measure import measure
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.model.matching.adaptation import Adaptation
from napari_gcbd.model.matching.character import other_spectrum, other_tails
from napari_gcbd.model.matching.levels import SURE, CurveFit
from napari_gcbd.progress import Monitor
from napari_gcbd.signal import bands

Outcome = Literal["different", "adapted", "same", "busy", "small", "unchecked"]

FEWEST_PIXELS = 12 * bands.SIZE**2  # twelve blocks, the fewest from which tails are measured
_FAR = 1e4  # working units, at which float32 rounds by a thousandth of the noise


class _Allowance(NamedTuple):
    tolerance: float  # in log sigma, of a difference that is left alone
    leeway: float  # a factor on the differences in spectrum and tails that count
    busy: float  # the least uncertainty past which an image cannot be judged


# By the number of samples. Tuned. A colour camera mixes its colours and bends them, so their noise
# follows no one curve.
_ALLOWED = {1: _Allowance(0.06, 1, SURE), 3: _Allowance(0.3, 2.5, 2 * SURE)}


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    adaptations: tuple[Adaptation, ...] = ()  # one for each sample, or none if nothing changed
    difference: str = ""


def as_window(values: NDArray, sparse: bool = False) -> Window:
    return Window(Region(0, (), 0, 0, *values.shape[1:]), values, sparse)


def compare(model: NoiseProfile, values: NDArray) -> Finding:
    """Of (samples, height, width) in the image's units, with NaN where bad."""
    found = _compare_noise(model, values)
    return replace(found, adaptations=found.adaptations or _offsets(model, values))


def _offsets(model: NoiseProfile, values: NDArray) -> tuple[Adaptation, ...]:
    """Whatever its noise, an image so far from the model's levels would lose it in float32."""
    known = values[:, ~np.isnan(values).any(0)]
    if not known.size:
        return ()
    moved = np.median(known, axis=1) - model.units.offset
    reach = max(np.abs(curve.levels).max() for curve in model.curves) + _FAR
    if (np.abs(moved) < reach * model.units.scale).all():
        return ()
    return tuple(Adaptation(offset=float(own)) for own in moved)


def _compare_noise(model: NoiseProfile, values: NDArray) -> Finding:
    if model.curves[0].is_assumed:
        return Finding("unchecked")
    if model.basis == "differences":  # a single plane of such images misleads
        return Finding("busy")
    window = as_window(values, model.sparse)
    if window.good.sum() < FEWEST_PIXELS:
        return Finding("small")
    if (found := measure([window], Monitor("apply"), model.grain)) is None:
        return Finding("small")
    image, allowed = found.profile, _ALLOWED[len(model.curves)]
    unsure = image.least_uncertainty > allowed.busy
    # A grain, or dense detail, may hide a correlated noise. A white one is compared with what is
    # under it.
    if model.is_correlated and (unsure or image.basis == "doubt"):
        return Finding("busy")
    if how := other_spectrum(model, image, allowed.leeway):
        return Finding("different", (), f"another spectrum ({how})")
    if unsure:
        return Finding("busy")
    samples = [_compare_sample(model, image, sample) for sample in range(len(model.curves))]
    adaptations = tuple(adaptation for adaptation, _ in samples)
    if not all(adaptations):
        # One colour's noise falls where another is dark or clipped, with the same camera.
        adaptations = tuple(a if a.gain * a.strength > 1 else Adaptation() for a in adaptations)
    adaptations = adaptations if any(adaptations) else ()
    differences = [difference for _, difference in samples if difference]
    if 2 * len(differences) > len(samples):
        return Finding("different", adaptations, differences[0])
    return Finding("adapted" if adaptations else "same", adaptations)


def _from_zero(profile: NoiseProfile, sample: int, scale: float) -> Curve:
    """Less the model's offset, a far fainter image's levels would all be rounded to one."""
    curve, units = profile.curves[sample], profile.units
    ratio = units.scale[sample] / scale
    levels = curve.levels * ratio + units.offset[sample] / scale
    return replace(curve, levels=levels, variances=curve.variances * ratio**2)


def _compare_sample(
    model: NoiseProfile, image: NoiseProfile, sample: int
) -> tuple[Adaptation, str]:
    """The change that suits best, and the difference that it leaves, if any."""
    offset, scale = model.units.offset[sample], model.units.scale[sample]
    curve, allowed = _from_zero(model, sample, scale), _ALLOWED[len(model.curves)]
    fit = CurveFit(_from_zero(image, sample, scale), curve, allowed.tolerance)
    change = fit.best_change()
    gain, shift, strength = map(float, change)
    extended = None if len(model.curves) > 1 else fit.extended_curve(change)
    if extended:
        extended = replace(extended, levels=extended.levels - offset / scale)
    adaptation = Adaptation(gain, float(shift * scale), strength, extended)
    if fit.has_other_shape(change):
        return adaptation, "another curve of noise against brightness"
    known = fit.known(change)
    usual = np.interp(fit.levels(change)[known], curve.levels, curve.tails)
    if how := other_tails(usual, fit.image.tails[known], allowed.leeway):
        return adaptation, f"other tails ({how})"
    return adaptation, ""
