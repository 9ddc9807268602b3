"""The user's own isolated spots, bright and dark: measured in the input and in the result."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.reading import Sample
from napari_gcbd.checks.templates import SURE, Search, Template

FWHM_PER_SIGMA = 2.355
# The share by which a result may change each, and the words for less and for more.
TOLERANCES = {
    "flux": (0.05, "fainter", "stronger"),
    "width": (0.1, "narrower", "wider"),
    "ellipticity": (0.15, "rounder", "more elongated"),
}
_FAINTEST, _STRONG = 7, 15  # S/N. Ellipticity is kept from the second
_WIDTHS = (0.6, 0.9, 1.3, 1.9, 2.8, 4.2)  # sigmas of the matched filters
_APERTURE, _RING = 3.0, 5.0  # radii, in widths
_MOST_BESIDE = 0.15  # the rms of what else is in the ring, over the height of an isolated spot
_ELONGATED = 0.15  # the windowed ellipticity of a disc with an axis ratio of 0.7
_ONE_PIXEL = 1.2  # a FWHM
_FEWEST, _MOST = 5, 200  # spots: to judge by their mean, and in an excerpt


class Spot(NamedTuple):
    """The last three are the result's less the input's, as a share of the input's."""

    sample: Sample
    box: tuple[slice, slice]
    snr: float  # negative for a dark one
    fwhm: float
    flux: float
    width: float
    ellipticity: float  # NaN for a round one


def find_spots(sample: Sample, fwhm: float | None = None) -> Iterator[Spot]:
    """In the mean of the planes: those of about this width, or else of any."""
    widths = _WIDTHS if fwhm is None else [f * fwhm / FWHM_PER_SIGMA for f in (0.7, 1, 1.4)]
    search = Search(sample, planes := sample.lasting())
    scores = np.array([search.scores(Template(width))[0, 0] for width in widths])
    best = np.abs(scores).max(0)
    peaks = np.argwhere((best >= _FAINTEST) & (best == ndimage.maximum_filter(best, 5)))
    # Where there are sure spikes, a peak of one pixel is a fainter one.
    narrowest = _ONE_PIXEL if sample.excerpt.image.spikes.sure.for_reading else 0
    for row, column in peaks[:: 1 + len(peaks) // _MOST]:
        which = np.abs(scores[:, row, column]).argmax()
        box, snr = Template(widths[which]).around(row, column), float(scores[which, row, column])
        if search.good[box].sum() == (box[0].stop - box[0].start) ** 2:
            measured = _measured(planes[:, 0, *box].astype(float), widths[which], snr)
            if measured and measured[0] > narrowest:
                yield Spot(sample, box, snr, *measured)


def _measured(stamps: NDArray, window: float, snr: float) -> tuple[float, ...] | None:
    """The FWHM, and the changes in flux, width and ellipticity. None unless it is isolated."""
    (noisy, removed), variance = np.sign(snr) * stamps[:2], stamps[2]
    rows, columns = np.indices(noisy.shape) - len(noisy) // 2
    offsets = columns + 1j * rows
    radius = np.abs(offsets) / window
    ring = (radius > _APERTURE) & (radius <= _RING)
    light, weight = noisy - noisy[ring].mean(), np.exp(-(radius**2) / 2)
    height = np.sum(light * weight) / np.sum(weight**2)
    beside = np.var(light[ring]) - (1 + 2 * np.sqrt(2 / ring.sum())) * variance[ring].mean()
    # The result shows wide structure that the input's noise hides.
    beside = max(beside, np.var((noisy - removed)[ring]) - np.var(removed[ring]) / 100)
    if height <= 0 or beside > (_MOST_BESIDE * height) ** 2:
        return None
    offsets -= 2 * np.sum(offsets * light * weight) / np.sum(light * weight)
    weight = np.exp(-(np.abs(offsets) ** 2) / (2 * window**2))
    (size, shape), (new_size, new_shape) = (
        _moments(own * weight, offsets / window) for own in (light, light - removed)
    )
    # From the window, since the aperture's own sum is too noisy to divide by.
    if (flux := np.sum(light * weight) * (1 + size**2)) <= 0:
        return None
    elongated = abs(snr) >= _STRONG and abs(shape) > _ELONGATED + 1 / abs(snr)
    return (
        FWHM_PER_SIGMA * window * size,
        float(-removed[radius <= _APERTURE].sum() / flux),
        new_size / size - 1,
        (new_shape / shape).real - 1 if elongated else np.nan,
    )


def _moments(light: NDArray, offsets: NDArray) -> tuple[float, complex]:
    """Under a window of sigma one, a spot of sigma v has a second moment of 2v² / (v² + 1)."""
    moment = np.sum(light * np.abs(offsets) ** 2) + 1e-300
    spread = np.clip(moment / (light.sum() + 1e-300), 0.2, 1.7)
    return float(np.sqrt(spread / (2 - spread))), complex(np.sum(light * offsets**2) / moment)


def grouped(spots: Sequence[Spot]) -> dict[str, list[Spot]]:
    """The groups with enough members to judge by."""
    groups = {
        "Faint spots": [spot for spot in spots if 0 < spot.snr < _STRONG],
        "Bright spots": [spot for spot in spots if spot.snr >= _STRONG],
        "Dark spots": [spot for spot in spots if spot.snr < 0],
    }
    return {name: members for name, members in groups.items() if len(members) >= _FEWEST}


def typical_fwhm(spots: Sequence[Spot]) -> float | None:
    return float(np.median([spot.fwhm for spot in spots])) if len(spots) >= _FEWEST else None


def mean_change(members: Sequence[Spot], name: str) -> tuple[float, float]:
    """And its standard error. NaN where too few have it."""
    changes = [change for spot in members if not np.isnan(change := getattr(spot, name))]
    if len(changes) < _FEWEST:
        return np.nan, np.nan
    return float(np.mean(changes)), float(np.std(changes) / np.sqrt(len(changes) - 1))


def changed_spots(spots: Sequence[Spot]) -> Iterator[Finding]:
    for group, members in grouped(spots).items():
        # A spot is found where the noise has raised it most, by about 2 / (S/N)² of its flux.
        raised, words, excess = np.mean([2 / spot.snr**2 for spot in members]), [], {}
        for name, (tolerance, less, more) in TOLERANCES.items():
            change, error = mean_change(members, name)
            if abs(change) - raised * (change < 0) > max(tolerance, 3 * error):
                words.append(f"{abs(change):.0%} {more if change > 0 else less}")
                excess[name] = change / tolerance
        if words:
            name, most = max(excess.items(), key=lambda pair: abs(pair[1]))
            plain = [most * getattr(spot, name) * min(abs(spot.snr), _STRONG) for spot in members]
            fault = f"{group} come out {' and '.join(words)}, as"
            yield _finding(fault, "them", members[np.nanargmax(plain)], abs(most) > 3)
    for spot in spots:  # one alone must lose more than the noise can hide
        if spot.fwhm > 2 * _ONE_PIXEL and -spot.flux > max(0.5, 2 * SURE / abs(spot.snr)):
            yield _finding("A spot was mostly removed", "it", spot, False)


def _finding(fault: str, what: str, spot: Spot, is_grave: bool) -> Finding:
    sentence = f"{fault} {{place}}: measure {what} in the input."
    outcome = Outcome.FAILED if is_grave else Outcome.DOUBTFUL
    return Finding(outcome, sentence, spot.sample.excerpt.place(*spot.box))
