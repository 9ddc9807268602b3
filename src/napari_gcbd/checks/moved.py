"""Was anything moved, or changed in time?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.checks.band_errors import in_cells
from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.places import Place
from napari_gcbd.checks.reading import Sample
from napari_gcbd.checks.templates import SURE, Search, Template, share_lost

_SHIFT = 0.2  # pixels or planes
_PIXEL = Template(0.5)
_CHANGES = ((1.3, 1), (3, 1), (3, 8))  # a spot's sigma, and the planes that it lasts
_LOST, _UNFOLLOWED = 0.15, 0.5  # of a change; and of a change with its noise
_CHANGING, _MISREAD = 3.5, 1.3  # standard errors; and a factor on the variance of bright places
_FEWEST = 4  # planes, and objects


class _Curves(NamedTuple):
    """The scores of some objects through the planes: (planes, objects)."""

    noisy: NDArray
    removed: NDArray
    noise: NDArray  # their variance if nothing changed, by the single pixels round each
    place: Place  # of the worst
    lasts: bool  # they were found in the mean of the planes, and not by their changes

    @property
    def evidence(self) -> float:
        """For changes, in standard errors. None for those that a misread noise would mimic."""
        power = float(np.mean(self.noisy**2 / self.noise))
        return (power - 1) * (self.noisy.size / 2) ** 0.5 if power > _MISREAD else 0


def _slope(values: NDArray, of: NDArray) -> float:
    """By least squares, or zero if it is within five standard errors. Arrays are like `good`."""
    total, power = np.sum(values * of), np.sum(of**2)
    if power < (2 / _SHIFT) ** 2:  # too blank to be placed: its slopes are what the noise left
        return 0.0
    # The values have a variance of about one. Their own scatter shows if it is more.
    scatter = np.sum(in_cells((values - total / power * of) * of).sum(0) ** 2)
    return float(total / power) if total**2 > 5**2 * max(power, scatter) else 0.0


def _in_time(outcome: Outcome, fault: str, place: Place | None, borrows: bool) -> Finding:
    if not borrows:
        return Finding(outcome, f"{fault}: measure changes in the input.", place)
    sentence = f"{fault}: measure changes in the input, or set neighbours to off."
    return Finding(outcome, sentence, place, {"neighbours": "off"})


def motions(sample: Sample, borrows: bool) -> list[Finding]:
    return [*_shifts(sample, borrows), *_flattened_changes(sample, borrows)]


def _shifts(sample: Sample, borrows: bool) -> Iterator[Finding]:
    """What a shift removes is the image's slope times that shift."""
    noisy, removed, variance = sample.colours[0]
    smooth = ndimage.gaussian_filter([noisy - removed, removed], 1, axes=(2, 3))
    weight = sample.good / np.sqrt(variance + 1e-12)
    down, across = (weight * slope for slope in np.gradient(smooth[0], axis=(1, 2)))
    lost = weight * smooth[1]
    if (shift := np.hypot(_slope(lost, down), _slope(lost, across))) > _SHIFT:
        sentence = f"The result is shifted by {shift:.1f} pixels: take positions from the input."
        yield Finding(Outcome.FAILED, sentence)
    across[:, 1::2] *= -1
    if abs(_slope(weight * removed, across)) > _SHIFT:
        sentence = "Every other row is shifted, as in a two-way scan: line the rows up first."
        yield Finding(Outcome.DOUBTFUL, sentence)
    if len(noisy) >= _FEWEST:
        onward = (weight * np.gradient(smooth[0], axis=0))[1:-1]
        lag = _slope(lost[1:-1], onward - onward.mean(0))  # a steady fading tells nothing
        if abs(lag) > _SHIFT:
            fault = f"The result is {abs(lag):.1f} {sample.excerpt.noun}s out of step"
            yield _in_time(Outcome.FAILED, fault, None, borrows)


def _flattened_changes(sample: Sample, borrows: bool) -> Iterator[Finding]:
    """Whether what surely differs between planes differs less in the result."""
    noun, curves = sample.excerpt.noun, list(_curves(sample))
    for own in curves:
        # Changes that are fainter than this, a misread noise would mimic.
        if np.mean(own.noisy**2) > 2 and (share := share_lost(own.noisy, own.removed)) > _LOST:
            fault = f"Changes from {noun} to {noun} come out {share:.0%} smaller, as {{place}}"
            outcome = Outcome.FAILED if share > 3 * _LOST else Outcome.DOUBTFUL
            yield _in_time(outcome, fault, own.place, borrows)
    # Where they are seen best, the result should follow the input. Its noise may hide a loss.
    if lasting := [own for own in curves if own.lasts]:
        own = max(lasting, key=lambda own: own.evidence)
        unfollowed = np.sum(own.noisy * own.removed) / np.sum(own.noisy**2)
        if own.evidence > _CHANGING and unfollowed > _UNFOLLOWED:
            fault = f"Faint changes from {noun} to {noun} may be flattened, as {{place}}"
            yield _in_time(Outcome.UNTESTED, fault, own.place, borrows)


def _curves(sample: Sample) -> Iterator[_Curves]:
    planes, lasting = sample.colours[0], Search(sample, sample.lasting())
    for width, length in _CHANGES:
        if (count := len(sample.good) // length) < 2:
            continue
        runs = planes[:, : count * length].reshape(3, count, length, *planes.shape[2:]).mean(2)
        runs[:2] -= runs[:2].mean(1, keepdims=True)
        runs[2] *= (1 - 1 / count) / length
        template, search = Template(width), Search(sample, runs)
        noisy, removed = search.scores(template)
        # A pixel that flickers is the camera's.
        finest = np.mean(search.scores(_PIXEL)[0] ** 2, 0)
        wide = finest < np.mean(noisy**2, 0) + 1
        noise = ndimage.uniform_filter(finest, 5).clip(1, _MISREAD)
        heights = {True: lasting.scores(template)[0, 0], False: np.abs(noisy).max(0)}
        for lasts, height in heights.items():
            at = wide & (height > SURE) & (height == ndimage.maximum_filter(height, 5))
            if at.sum() >= _FEWEST:
                worst = np.argwhere(at)[np.sum(noisy * removed, 0)[at].argmax()]
                place = sample.excerpt.place(*template.around(*worst))
                yield _Curves(noisy[:, at], removed[:, at], noise[at], place, lasts)
