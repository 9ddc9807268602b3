"""The user's own stars and spots: found in the input, and measured there and in the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.reading import Reading, blur_response, to_frequencies, to_pixels

FWHM_PER_SIGMA = 2.355
FLUX, WIDTH, ELLIPTICITY = 0.05, 0.1, 0.15  # the shares by which a result may change them
BRIGHT = 15  # the S/N from which ellipticity is kept
_FAINTEST = 7.0  # S/N
_WIDTHS = (0.6, 0.9, 1.3, 1.9, 2.8, 4.2)  # sigmas of the matched filters
_SURROUND = 3  # widths. Taking this background out costs the filter 5% of its S/N
_APERTURE, _RING = 3.0, 4.5  # radii, in widths
_MOST_BESIDE = 0.15  # the rms of what else is in the ring, over the height of an isolated source
_ELONGATED = 0.15  # the windowed ellipticity of a disc with an axis ratio of 0.7
_ONE_PIXEL = 1.2  # a FWHM
_BRIEF = 4  # planes: a spectral line, or a flash
_FEWEST, _MOST = 5, 200  # sources: to judge by, and of each width
_STANDARD_ERRORS = 3
_MISREAD = 1.1  # the factor by which the variance of the noise may have been read too low


class Source(NamedTuple):
    """The last three are the result's less the input's, as a share of the input's."""

    reading: Reading
    plane: int | None  # of one that comes and goes; None if it is in the mean of the planes
    row: int
    column: int
    window: float  # the sigma of the filter that found it
    snr: float
    fwhm: float
    flux: float
    width: float
    ellipticity: float  # NaN for a round one


@dataclass(frozen=True, repr=False)
class Sources:
    found: list[Source]

    @staticmethod
    def of(readings: Sequence[Reading], fwhm: float | None = None) -> "Sources":
        """Those of about this width, or else of any."""
        widths = _WIDTHS if fwhm is None else [f * fwhm / FWHM_PER_SIGMA for f in (0.7, 1, 1.4)]
        found = [source for own in readings for source in _in_reading(own, widths)]
        # Where there are sure spikes, a peak of one pixel is a fainter one.
        if found and readings[0].excerpt.place.image.spikes.sure.for_reading:
            found = [source for source in found if source.fwhm > _ONE_PIXEL]
        return Sources(found)

    @property
    def fwhm(self) -> float | None:
        """The typical width of the brighter half, in pixels."""
        brightest = sorted(self.found, key=lambda source: -source.snr)
        if len(brightest) < _FEWEST:
            return None
        return float(np.median([source.fwhm for source in brightest[: len(brightest) // 2 + 1]]))

    def cover(self, reading: Reading) -> NDArray:
        """(height, width): true on the sources that last."""
        covered = np.zeros(reading.good.shape[1:], bool)
        for source in self.found:
            if source.reading is reading and source.plane is None:
                covered[_around(source.row, source.column, source.window)] = True
        return covered

    def groups(self) -> dict[str, list[Source]]:
        """Those with enough members to judge by."""
        lasting = [source for source in self.found if source.plane is None]
        groups = {
            "Faint spots or stars": [source for source in lasting if source.snr < BRIGHT],
            "Bright spots or stars": [source for source in lasting if source.snr >= BRIGHT],
            "Brief spots or spectral lines": [s for s in self.found if s.plane is not None],
        }
        return {name: members for name, members in groups.items() if len(members) >= _FEWEST}

    def faults(self) -> Iterator[Finding]:
        for name, members in self.groups().items():
            changes = [
                _change(members, "flux", FLUX, ("dimmer", "brighter")),
                _change(members, "width", WIDTH, ("narrower", "wider")),
                _change(members, "ellipticity", ELLIPTICITY, ("rounder", "more elongated")),
            ]
            if found := list(filter(None, changes)):
                one = max(members, key=lambda source: abs(source.flux) * min(source.snr, BRIGHT))
                where = one.reading.excerpt.place.point_in_words(one.row, one.column, one.plane)
                yield Finding(
                    max(change.outcome for change in found),
                    f"{name} come out {' and '.join(change.sentence for change in found)} than in "
                    f"the input (the mean of {len(members)}, such as that at {where}).",
                )


def mean_change(members: Sequence[Source], name: str) -> tuple[float, float] | None:
    """And its standard error."""
    changes = np.array([getattr(source, name) for source in members])
    changes = changes[~np.isnan(changes)]
    if len(changes) < _FEWEST:
        return None
    return float(changes.mean()), float(changes.std(ddof=1) / np.sqrt(len(changes)))


def _change(
    members: Sequence[Source], name: str, tolerance: float, words: tuple[str, str]
) -> Finding | None:
    if (measured := mean_change(members, name)) is None:
        return None
    change, error = measured
    # A source is found where the noise has raised it most, by about 2 / (S/N)² of its flux.
    raised = np.mean([2 / source.snr**2 for source in members]) if change < 0 else 0
    if abs(change) - raised <= max(tolerance, _STANDARD_ERRORS * error):
        return None
    outcome = Outcome.FAILED if abs(change) > 3 * tolerance else Outcome.DOUBTFUL
    return Finding(outcome, f"{abs(change):.0%} {words[change > 0]}")


def _around(row: int, column: int, window: float) -> tuple[slice, slice]:
    reach = int(np.ceil(_RING * window))
    return np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]


def spot_filter(shape: Sequence[int], width: float) -> NDArray:
    return blur_response(shape, width) - blur_response(shape, _SURROUND * width)


def _in_reading(reading: Reading, widths: Sequence[float]) -> Iterator[Source]:
    """In the mean of the planes, and then in what single planes and short runs add to that."""
    noisy, removed, variance = reading.grey
    count = len(noisy)
    mean, mean_removed = noisy.mean(0, keepdims=True), removed.mean(0, keepdims=True)
    lasting = np.array([mean, mean_removed, variance.mean(0, keepdims=True) / count])
    yield from (source._replace(plane=None) for source in _found(reading, widths, lasting, None))
    if count < 2 * _BRIEF:
        return
    single = np.array([noisy - mean, removed - mean_removed, variance])
    runs = ndimage.uniform_filter1d(single, _BRIEF, axis=1, mode="constant")
    runs[2] /= _BRIEF
    strongest = {}
    for source in sorted(
        [*_found(reading, widths, single, mean[0]), *_found(reading, widths, runs, mean[0])],
        key=lambda s: s.snr,
    ):
        strongest[source.row // 6, source.column // 6, (source.plane or 0) // _BRIEF] = source
    yield from strongest.values()


def _found(
    reading: Reading, widths: Sequence[float], planes: NDArray, lasting: NDArray | None
) -> Iterator[Source]:
    """`planes` holds the input, what was removed, and the variance; less what is `lasting`."""
    good = np.asarray(reading.good.all(0))
    noisy, _, variance = planes
    unit, lasting = np.sqrt(np.median(variance)), 0 * noisy[0] if lasting is None else lasting
    spectrum = to_frequencies(((noisy - noisy.mean()) / unit).astype(np.float32))
    variances = to_frequencies((variance / unit**2).astype(np.float32))
    best, which = np.zeros(noisy.shape, "f4"), np.zeros(noisy.shape, int)
    for index, width in enumerate(widths):
        response = spot_filter(good.shape, width)
        local = to_pixels(variances * blur_response(good.shape, width)).clip(1e-12)
        snr = to_pixels(spectrum * response) / np.sqrt(local * reading.passed_by(response) + 1e-30)
        which[snr > best], best = index, np.maximum(snr, best)
    if best.max() < _FAINTEST:
        return
    peaks = np.argwhere((best >= _FAINTEST) & (best == ndimage.maximum_filter(best, (3, 5, 5))))
    for plane, row, column in peaks[:: 1 + len(peaks) // _MOST]:
        window, snr = widths[which[plane, row, column]], float(best[plane, row, column])
        box, side = _around(row, column, window), 2 * np.ceil(_RING * window) + 1
        if good[box].shape != (side, side) or not good[box].all():
            continue
        if measured := _measured(planes[:, plane, *box], lasting[box], window, snr):
            yield Source(reading, int(plane), int(row), int(column), window, snr, *measured)


def _measured(
    stamps: NDArray, lasting: NDArray, window: float, snr: float
) -> tuple[float, ...] | None:
    """The FWHM, and the changes in flux, width and ellipticity. None unless it is isolated."""
    noisy, removed, variance = stamps
    rows, columns = np.indices(noisy.shape) - len(noisy) // 2
    offsets = columns + 1j * rows
    radius = np.abs(offsets) / window
    ring = (radius > _APERTURE) & (radius <= _RING + 0.5)
    light, weight = noisy - noisy[ring].mean(), np.exp(-(radius**2) / 2)
    height = np.sum(light * weight) / np.sum(weight**2)
    beside = (
        np.var((light + lasting)[ring]) - (1 + 2 * np.sqrt(2 / ring.sum())) * variance[ring].mean()
    )
    if height <= 0 or beside > (_MOST_BESIDE * height) ** 2:
        return None
    offsets -= 2 * np.sum(offsets * light * weight) / np.sum(light * weight)
    weight = np.exp(-(np.abs(offsets) ** 2) / (2 * window**2))
    (fwhm, shape), (new_fwhm, new_shape) = (
        _moments(own * weight, offsets, window) for own in (light, light - removed)
    )
    # From the window, since the aperture's own sum is too noisy to divide by.
    flux = np.sum(light * weight) * (1 + (fwhm / FWHM_PER_SIGMA / window) ** 2)
    if flux <= 0:
        return None
    elongated = snr >= BRIGHT and abs(shape) > _ELONGATED + 1 / snr
    return (
        fwhm,
        float(-removed[radius <= _APERTURE].sum() / flux),
        new_fwhm / fwhm - 1,
        (new_shape / shape).real - 1 if elongated else np.nan,
    )


def _moments(light: NDArray, offsets: NDArray, window: float) -> tuple[float, complex]:
    """Under a window of sigma w, a source of sigma v has a second moment of 2v²w² / (v² + w²)."""
    moment = np.sum(light * np.abs(offsets) ** 2) + 1e-300
    spread = np.clip(moment / (light.sum() + 1e-300) / window**2, 0.2, 1.7)
    fwhm = FWHM_PER_SIGMA * window * np.sqrt(spread / (2 - spread))
    return float(fwhm), complex(np.sum(light * offsets**2) / moment)


def flattened_changes(sources: Sources) -> Finding | None:
    """Whether sources that plainly vary from plane to plane vary less in the result."""
    lasting = [s for s in sources.found if s.plane is None and len(s.reading.good) >= _BRIEF]
    if not lasting:
        return None
    curves = np.array([_light_curves(source) for source in lasting]).swapaxes(0, 1)
    matched, before, removed = curves - curves.mean(2, keepdims=True)
    count = matched.size - len(lasting)
    if np.sum(matched**2) / count <= _MISREAD + _STANDARD_ERRORS * np.sqrt(2 / count):
        return None
    lost = np.sum(matched * removed, axis=1)
    if (share := lost.sum() / np.sum(matched * before)) <= 2 * FLUX:
        return None
    one = lasting[lost.argmax()]
    where = one.reading.excerpt.place.area(*_around(one.row, one.column, one.window))
    return Finding(
        Outcome.FAILED if share > 6 * FLUX else Outcome.DOUBTFUL,
        f"Spots or stars that change from plane to plane change {min(share, 1):.0%} less than in "
        "the input, as {place}.",
        where,
        {"neighbours": "off"},
    )


def _light_curves(source: Source) -> NDArray:
    """The input under a matched filter, in sigmas; then it and the removed, in an aperture."""
    reading, window = source.reading, source.window
    rows, columns = _around(source.row, source.column, window)
    noisy, removed, variance = (planes[:, rows, columns] for planes in reading.grey)
    radius = np.hypot(*(np.indices(noisy.shape[1:]) - noisy.shape[1] // 2)) / window
    weight = np.exp(-(radius**2) / 2)
    weight /= weight.sum()
    spread = reading.passed_by(blur_response(reading.good.shape[1:], window))
    error = np.sqrt(spread * np.sum(variance.mean(0) * weight))
    matched, aperture = np.sum(noisy * weight, (1, 2)), radius <= _APERTURE
    return np.array([matched, noisy[:, aperture].sum(1), removed[:, aperture].sum(1)]) / error
