"""Was anything removed? Pixels, and structure too faint to show in any one place."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from napari_gcbd.checks.excerpts import Excerpt
from napari_gcbd.checks.findings import Finding, Outcome, rounded
from napari_gcbd.checks.reading import Sample
from napari_gcbd.checks.templates import Search, Template, share_lost
from napari_gcbd.signal import bands

_WIDE, _FADED = (2.8, 5), 0.15  # sigmas in pixels; and the share of the contrast that may be lost
_WAVE = 20.0  # a wave's power over its neighbours', which chance reaches in one image of 5,000
_LINE, _SHORTEST = 6.5, 32  # sigmas, half a sigma past what real noises reach; and pixels
_WAVE_LOST, _LINE_LOST = 0.2, 0.4  # of the input's
_FINEST = 2.8  # pixels: a finer pattern is the camera's, since optics pass little of it
_CLIP = 3.0  # sigmas, so that a few hot pixels make no line
_BLUR, _WHITE = (
    1.2,
    0.485,
)  # a sigma in pixels, and the spread that it leaves of white noise in a line
_BORDER = 4  # pixels, in which a blur's mirror image doubles the noise
_GRAINY = 8.0  # coarse power over the finest; real noise that is drizzled or binned has less
_MOST_OF_IT = 0.6  # of the image's variance
_PHOTON_RISE = 1.5  # of the variance, from dark to bright
_INSTEAD = "measure it in the input"


def lost_pixels(excerpt: Excerpt) -> Finding | None:
    lost = (np.isnan(excerpt.result) & ~np.isnan(excerpt.noisy)).any(1)
    if not lost.any():
        return None
    planes, rows, columns = ndimage.find_objects(ndimage.label(lost)[0])[0]
    sentence = "The result lacks pixels that the input has, as {place}: use the input there."
    return Finding(Outcome.FAILED, sentence, excerpt.place(rows, columns, plane=planes.start))


def lost_contrast(sample: Sample) -> Finding | None:
    """Of structure too faint to be found one object at a time. A coarse noise looks the same."""
    search = Search(sample, sample.lasting())
    for width in _WIDE:
        noisy, removed = search.scores(Template(width))
        known = noisy != 0
        if (share := share_lost(noisy[known], removed[known], 2 * np.pi * width**2)) > _FADED:
            lost = ndimage.gaussian_filter(noisy[0] * removed[0], 2 * width)
            box = Template(width).around(*np.argwhere(lost == lost.max())[0])
            fault = f"Faint structure may have lost {share:.0%} of its contrast, as {{place}}"
            return Finding(Outcome.UNTESTED, f"{fault}: {_INSTEAD}.", sample.excerpt.place(*box))
    return None


def _tukey(length: int) -> NDArray:
    """The window that fades an eighth at each end. scipy.signal takes half a second to import."""
    from_end = 1 - np.abs(np.linspace(-1, 1, length, dtype="f4"))
    return np.sin(np.pi / 2 * np.minimum(4 * from_end, 1)) ** 2


def lost_wave(sample: Sample) -> Finding | None:
    """A sharp peak in the spectrum of what was removed."""
    planes = sample.lasting()[:2, 0]
    taper = np.outer(*map(_tukey, planes.shape[1:]))
    # Padded, so that a wave between two frequencies is not split.
    shape = [fft.next_fast_len(3 * n // 2) for n in taper.shape]
    had, lost = fft.fft2((planes - planes.mean((1, 2), keepdims=True)) * taper, shape)
    power, share = np.abs(lost) ** 2, (lost / (had + 1e-9)).real
    # Peaks of the input, which stand over all that is near them.
    peaks = np.abs(had) ** 2 > _WAVE * ndimage.uniform_filter(np.abs(had) ** 2, 31, mode="wrap")
    # A camera's pick-up loses its phase between rows, and so is a ridge.
    usual = np.maximum(power.mean(0), power.mean(1, keepdims=True))
    frequency = np.hypot(fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1]))
    resolved = (frequency > 0) & (frequency < 1 / _FINEST)
    height = power / (usual + 1e-9) * (peaks & resolved & (share > _WAVE_LOST))
    if height.flat[peak := height.argmax()] < _WAVE:
        return None
    return Finding(
        Outcome.DOUBTFUL,
        f"A pattern that repeats every {rounded(1 / frequency.flat[peak])} pixels lost "
        f"{min(share.flat[peak], 1):.0%} of its contrast: {_INSTEAD}, unless a dark frame has it.",
    )


def lost_line(sample: Sample) -> Finding | None:
    """A straight ridge in what was removed, bright or dark, in any direction."""
    noisy, removed, variance = sample.lasting()[:, 0]
    detail, sigma = noisy - ndimage.gaussian_filter(noisy, 4), np.sqrt(variance + 1e-12)
    both = np.array([np.clip(removed / sigma, -_CLIP, _CLIP), detail / sigma])
    inside = np.s_[:, _BORDER:-_BORDER, _BORDER:-_BORDER]
    both = ndimage.gaussian_filter(both, (0, _BLUR, _BLUR))[inside]
    pixels = np.indices(noisy.shape)
    if min(both.shape[1:]) < _SHORTEST:
        return None
    for axes, step in product(((0, 1, 2), (0, 2, 1)), (1, -1)):
        turned, at = (own.transpose(axes)[:, ::step] for own in (both, pixels[inside]))
        if ends := _highest_ridge(turned):
            box = (slice(min(own) - _BORDER, max(own) + _BORDER) for own in at[:, *ends])
            sentence = f"A faint line {{place}} was partly removed: {_INSTEAD}."
            return Finding(Outcome.DOUBTFUL, sentence, sample.excerpt.place(*box))
    return None


def _highest_ridge(planes: NDArray) -> tuple[NDArray, NDArray] | None:
    """The rows and columns of its ends: of the lines that go right, and down by up to 45°.

    `planes` holds what was removed and the input's detail. Sums along lines are joined in pairs,
    as in Brady's fast Radon transform. Rows wrap round.
    """
    _, rows, width = planes.shape
    padded = np.pad(planes, [(0, 0), (0, 0), (0, 2 ** int(np.ceil(np.log2(width))) - width)])
    sums, best, ends = padded.mT[:, :, None], _LINE, None  # (2, pieces, slopes, rows)
    while sums.shape[1] > 1:
        length = 2 * sums.shape[2]
        slopes = np.arange(length)[:, None]
        starts = (np.arange(rows) + (slopes + 1) // 2) % rows
        sums = sums[:, ::2, slopes[:, 0] // 2] + sums[:, 1::2, slopes // 2, starts]
        if length < _SHORTEST:
            continue
        inside = np.minimum(width - np.arange(0, width, length), length)
        removed, had = sums[:, : len(inside)] / np.sqrt(inside[:, None, None], dtype="f4")
        # Each direction by its own spread, so that banding along rows is no line.
        spread = 1.48 * np.median(np.abs(removed[..., ::2]), (0, 2))
        heights = np.abs(removed) / spread.clip(max(_WHITE, np.median(spread)))[:, None]
        # Real noise has more ridges than its spread implies, as in JPEG's blocks and CT's streaks.
        heights /= max(1, np.quantile(heights[..., ::3], 0.99) / 2.58)
        heights *= removed * had > _LINE_LOST * had**2
        if heights.max() > best:
            piece, slope, row = np.unravel_index(heights.argmax(), heights.shape)
            best, steps = heights.max(), np.array([0, inside[piece] - 1])
            ends = (row + slope * steps // length) % rows, length * piece + steps
    return ends


def lost_grain(samples: Sequence[Sample]) -> Finding | None:
    """In one image, an even texture and a correlated noise differ only if that grows with light."""
    profile = samples[0].profile
    whole, removed = (sum(np.var(own.colours[0, i][own.good]) for own in samples) for i in (0, 1))
    power = bands.pool(profile.spectrum[0])
    rise = min(curve.variances[-2] / curve.variances[1] for curve in profile.curves)
    may_be_texture = power[2, 2] > _GRAINY * power[-2, -2] and rise < _PHOTON_RISE
    if removed < _MOST_OF_IT * whole or profile.basis != "sure" or not may_be_texture:
        return None
    return Finding(
        Outcome.DOUBTFUL,
        "Most of what the image shows was removed as a coarse grain, which may be an even texture: "
        'if an empty field lacks it, set grain to "specimen".',
        setting={"grain": "specimen"},
    )
