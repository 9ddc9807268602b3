"""Structure in what was removed that is too faint to show in any one place, or looks like noise."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from napari_gcbd.arrays import bands
from napari_gcbd.checks.findings import Finding, Outcome, rounded
from napari_gcbd.checks.reading import Reading
from napari_gcbd.profile.noise_profile import NoiseProfile

_SMALLEST = 48  # pixels on a side
_CLIP = 3.0  # sigmas, so that a few hot pixels make no line or wave
# A wave's power over the mean of noise, which chance reaches once in a million images; and over
# the highest power near it, which a line or a band of noise does not reach.
_WAVE, _SHARP = 25.0, 6.0
_RING = (3, 7)  # frequency steps from the peak: past the window's lobe
_LOST_SHARE = 0.1  # of a wave's amplitude that a result may lose
_LINE, _SHORTEST = 6.0, 32  # sigmas, which chance reaches in one image of a thousand; and pixels
_LINE_LOST = 0.3  # of its height in the input. Less than that is the softening of a sharp edge
_GRAINY = 8.0  # coarse power over the finest; real noise that is drizzled or binned has less
_MOST_OF_IT = 0.6  # of the image's variance
_PHOTON_RISE = 1.5  # of the variance, from dark to bright
_SHIFTED = 0.03  # the share of the removed variance that a shift of every other row explains


def _large(readings: Sequence[Reading]) -> list[Reading]:
    return [own for own in readings if min(own.good.shape[1:]) >= _SMALLEST]


def lost_wave(readings: Sequence[Reading]) -> Finding | None:
    """A sharp peak in the spectrum of what was removed."""
    waves = [(*wave, own) for own in _large(readings) for wave in _waves(own)]
    if not waves:
        return None
    _, share, period, reading = max(waves, key=lambda wave: wave[0])
    return Finding(
        Outcome.DOUBTFUL,
        f"A regular pattern that repeats every {rounded(period)} pixels lost {min(share, 1):.0%} "
        f"of its contrast, across the image{reading.excerpt.place.planes_in_words()}. That does "
        "no harm only if it comes from the camera.",
    )


def _waves(reading: Reading) -> Iterator[tuple[float, float, float]]:
    """The power of each, the share of its amplitude that is lost, and its period."""
    noisy, removed = (planes.mean(0) for planes in reading.grey[:2])
    if not removed.std():
        return
    taper = np.outer(*(signal.windows.tukey(n, 0.25) for n in noisy.shape))
    # Padded, so that a wave between two frequencies is not split.
    shape = [fft.next_fast_len(3 * n // 2) for n in noisy.shape]
    lost, had = (
        fft.fft2(np.float32((v - v.mean()) / removed.std() * taper), shape)
        for v in (removed, noisy)
    )
    power = np.abs(lost) ** 2
    power /= np.mean(power) + 1e-30
    steps = np.mgrid[-11:12, -11:12]
    around = steps[:, (np.hypot(*steps) >= 1.5 * _RING[0]) & (np.hypot(*steps) <= 1.5 * _RING[1])]
    for peak in np.argwhere(power > max(_WAVE / 2, np.partition(power.ravel(), -64)[-64])):
        beside = np.abs(had[*((peak[:, None] + around) % np.array(shape)[:, None])]) ** 2
        share = float((lost[*peak] / had[*peak]).real)
        stands_out = abs(had[*peak]) ** 2 > max(_WAVE * beside.mean(), _SHARP * beside.max())
        if stands_out and share > _LOST_SHARE and peak.any() and not _is_cameras(power, peak):
            frequency = np.hypot(*(fft.fftfreq(n)[i] for n, i in zip(shape, peak, strict=True)))
            yield float(power[*peak]), share, 1 / frequency


def _is_cameras(power: NDArray, peak: NDArray) -> bool:
    """Odd and even pixels; or pick-up, which loses its phase between rows and so is a ridge."""
    lobe = np.arange(-_RING[0] - 1, _RING[0] + 2)
    for line, at in ((power[:, peak[1]], peak[0]), (power[peak[0]], peak[1])):
        alternates = abs(at - len(line) / 2) <= _RING[0]
        if alternates or line[at] < _WAVE * np.delete(line, (at + lobe) % len(line)).mean():
            return True
    return False


def lost_line(readings: Sequence[Reading]) -> Finding | None:
    """A straight ridge in what was removed, in any direction."""
    for reading in _large(readings):
        noisy, removed, variance = (planes.sum(0) for planes in reading.grey)
        removed = np.clip(removed / np.sqrt(variance), -_CLIP, _CLIP)
        detail = (noisy - ndimage.gaussian_filter(noisy, 4)) / np.sqrt(variance)
        both = ndimage.gaussian_filter(np.array([removed, detail], np.float32), (0, 1.2, 1.2))
        places = np.indices(noisy.shape)
        for axes, step in product(((0, 1, 2), (0, 2, 1)), (1, -1)):
            turned, at = (own.transpose(axes)[:, ::step] for own in (both, places))
            height, row, column = _highest_ridge(turned)
            if height > _LINE:
                where = reading.excerpt.place.point_in_words(*at[:, row, column])
                sentence = f"A faint line or trail through {where} was partly removed."
                return Finding(Outcome.DOUBTFUL, sentence)
    return None


def _highest_ridge(planes: NDArray) -> tuple[float, int, int]:
    """In sigmas, and its middle: of the lines that go right, and down by up to 45°.

    `planes` holds what was removed and the input's detail. Sums along lines are joined in pairs,
    as in Brady's fast Radon transform. Rows wrap round.
    """
    _, rows, width = planes.shape
    padded = np.pad(planes, [(0, 0), (0, 0), (0, 2 ** int(np.ceil(np.log2(width))) - width)])
    sums, best = padded.mT[:, :, None], (0.0, 0, 0)  # (2, pieces, slopes, rows)
    while sums.shape[1] > 1:
        length = 2 * sums.shape[2]
        slopes = np.arange(length)[:, None]
        starts = (np.arange(rows) + (slopes + 1) // 2) % rows
        sums = sums[:, ::2, slopes[:, 0] // 2] + sums[:, 1::2, slopes // 2, starts]
        if length < _SHORTEST:
            continue
        inside = np.minimum(width - np.arange(0, width, length), length)
        removed, had = sums[:, : len(inside)] / np.sqrt(inside[:, None, None])
        # Each direction by its own spread, so that banding along rows is no line.
        spread = np.abs(removed).mean((0, 2)) * np.sqrt(np.pi / 2)
        heights = removed / (np.maximum(spread, np.median(spread))[:, None] + 1e-30)
        heights *= removed > _LINE_LOST * np.abs(had)
        piece, slope, row = np.unravel_index(heights.argmax(), heights.shape)
        row = int(row + slope * inside[piece] / length / 2) % rows
        best = max(best, (float(heights.max()), row, int(length * piece + inside[piece] // 2)))
    return best


def may_be_texture(profile: NoiseProfile) -> bool:
    """In one image, an even texture and a correlated noise differ only if that grows with light."""
    power = bands.pool(profile.spectrum[0])
    rise = min(curve.variances[-2] / curve.variances[1] for curve in profile.curves)
    return bool(power[2, 2] > _GRAINY * power[-2, -2] and rise < _PHOTON_RISE)


def lost_grain(readings: Sequence[Reading]) -> Finding | None:
    """Noise lies over something else. Where nothing else is left, it may have been the specimen."""
    whole, removed = (sum(np.var(own.grey[i][own.good]) for own in readings) for i in (0, 1))
    profile = readings[0].profile
    if removed < _MOST_OF_IT * whole or profile.basis != "sure" or not may_be_texture(profile):
        return None
    return Finding(
        Outcome.DOUBTFUL,
        "Most of what the image shows was removed, all over it, as a grain several pixels wide. "
        "One image cannot tell such noise from a fine, even texture: if an empty field lacks it, "
        'set grain to "specimen".',
        setting={"grain": "specimen"},
    )


def shifted_rows(readings: Sequence[Reading]) -> Finding | None:
    """If every other row is displaced, what was removed follows the slope, with alternate signs."""
    for reading in _large(readings):
        noisy, removed = (planes.mean(0) for planes in reading.grey[:2])
        slope = np.gradient(ndimage.gaussian_filter(noisy - removed, 1.5), axis=1)
        slope[1::2] *= -1
        sizes = np.linalg.norm(slope) * np.linalg.norm(removed)
        if abs(np.sum(slope * removed)) > np.sqrt(_SHIFTED) * sizes:
            return Finding(
                Outcome.DOUBTFUL,
                "Every other row is shifted, as in a two-way scan, and the result blends the two "
                "wherever there is detail. Line the rows up first.",
            )
    return None
