"""The figures under each of the verdict's questions."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from napari_gcbd.checks.band_errors import on_pixels
from napari_gcbd.checks.findings import rounded
from napari_gcbd.checks.halves import Halves
from napari_gcbd.checks.reading import Sample
from napari_gcbd.checks.report.figures import Figure, Pictures, Plot, Series, Table, picture
from napari_gcbd.checks.spots import TOLERANCES, grouped, mean_change
from napari_gcbd.checks.verdict import ADDED, MOVED, NOISE_LEFT, REMOVED, ChannelVerdict

_RINGS = 32
_REPEATS = 1 / 7  # the Fourier ring correlation down to which detail counts as resolved


def figures_for(channel: ChannelVerdict, question: str) -> Iterator[Figure]:
    """Of the excerpt that the finding names, or else of the one with the most in it."""
    if (areas := channel.areas) is None:
        return
    place = channel.findings[question].place
    holding = [own for own in areas.samples if own.excerpt.mask_of(place).any()]
    sample = holding[0] if holding else max(areas.samples, key=lambda own: own.result.std())
    inside = sample.excerpt.mask_of(place)
    outline = ndimage.binary_dilation(inside, iterations=1 + len(inside) // 256) & ~inside
    plane, reach = len(sample.good) // 2, 3 * float(np.sqrt(np.mean(sample.sigma**2)))
    result, removed = sample.result[plane], sample.removed[plane]
    low, high = np.quantile(result, (0.005, 0.995))
    limits = low - reach / 3, max(high, low + reach)
    if question == ADDED:
        pair = {"Input": result + removed, "Result": result}
        yield Pictures({name: picture(own, limits, outline) for name, own in pair.items()})
        if channel.halves:
            yield from _of_halves(max(channel.halves, key=lambda own: own.sample is sample))
    elif question == REMOVED:
        smooth = ndimage.gaussian_filter((sample.removed / sample.sigma).mean((0, 1)), 1.5)[None]
        spread = 4 * float(smooth.std()) + 1e-9
        yield Pictures(
            {
                "What was removed": picture(removed, (-reach, reach), outline),
                "The same, smoothed: it should show no specimen": picture(
                    smooth, (-spread, spread), outline
                ),
            }
        )
        if grouped(channel.spots):
            yield _of_spots(channel)
    elif question == MOVED and len(sample.good) > 1:
        yield _trace(sample, inside)
    elif question == NOISE_LEFT:
        flags = on_pixels(areas.flagged()[areas.samples.index(sample)], result.shape[1:])
        caption = "The result, with pink where a plain blur would be nearer the truth"
        if flags.any():
            yield Pictures({caption: picture(result, limits, flags)})


def _of_spots(channel: ChannelVerdict) -> Table:
    def change(mean: float, error: float) -> str:
        return "–" if np.isnan(mean) else f"{mean:+z.1%} ± {error:.1%}"

    rows: list[tuple[str, ...]] = [
        (f"{group} ({len(members)})", *(change(*mean_change(members, n)) for n in TOLERANCES))
        for group, members in grouped(channel.spots).items()
    ]
    caption = "The image's own isolated spots, from S/N 7 up: the result against the input."
    return Table(("", *map(str.capitalize, TOLERANCES)), rows, caption)


def _trace(sample: Sample, inside: NDArray) -> Plot:
    """At the pixel of the finding's place, or of the excerpt, at which the input changes most."""
    both = np.mean([sample.result + sample.removed, sample.result], 2)
    both = ndimage.gaussian_filter(both, 1.5, axes=(2, 3)).reshape(2, len(sample.good), -1)
    at = np.argmax(both[0].var(0) * (inside.ravel() | ~inside.any()))
    values = sample.profile.units.offset.mean() + sample.unit * both[..., at].astype(float)
    planes = sample.excerpt.box[sample.excerpt.axis or 0].start + np.arange(len(sample.good))
    series = Series("Input", planes, values[0]), Series("Result", planes, values[1])
    return Plot("Where the input changes most", sample.excerpt.noun.capitalize(), "Level", series)


def _of_halves(halves: Halves) -> Iterator[Figure]:
    """Each half is denoised alone. What the two results do not share is not specimen."""
    sample, trial, difference, origin = halves
    plane, steps = len(sample.good) // 2, (difference, -difference)
    inputs = sample.result + sample.removed + np.array(steps) / sample.unit
    results = sample.result + np.array([trial.change(step) for step in steps]) / sample.unit
    low, high = np.quantile(results[:, plane], (0.005, 0.995))
    apart, span = (results[0, plane] - results[1, plane]) / 2, (high - low) / 2 + 1e-9
    yield Pictures(
        {
            f"One half's result, from {origin}": picture(results[0, plane], (low, high + 1e-9)),
            "What the other half's does not repeat, on the same scale": picture(
                apart, (-span, span)
            ),
        }
    )
    frequency = (np.arange(_RINGS) + 0.5) / (2 * _RINGS)
    curves = {"Input": _ring_correlation(inputs), "Result": _ring_correlation(results)}
    series = tuple(Series(name, frequency, own) for name, own in curves.items())
    yield Plot("Agreement of the halves", "Cycles a pixel", "Ring correlation", series, span=(0, 1))
    rows: list[tuple[str, ...]] = []
    for name, own in curves.items():
        resolved = frequency[np.minimum.accumulate(np.maximum(own, np.roll(own, -1))) > _REPEATS]
        rows.append((name, f"{rounded(1 / resolved[-1])} pixels" if len(resolved) else "none"))
    caption = (
        "The period down to which the halves' Fourier ring correlation is over 1/7. A denoiser "
        "can sharpen both halves alike, so claim no finer a resolution than the input's."
    )
    yield Table(("", "Resolution"), rows, caption)


def _ring_correlation(pair: NDArray) -> NDArray:
    height, width = pair.shape[-2:]
    taper = np.outer(np.hanning(height), np.hanning(width))
    one, other = fft.rfft2((pair - pair.mean((-2, -1), keepdims=True)) * taper)
    rings = np.intp(2 * _RINGS * np.hypot(fft.fftfreq(height)[:, None], fft.rfftfreq(width)))
    shared, *own = (
        np.bincount(rings.ravel(), (a * b.conj()).real.sum((0, 1)).ravel(), _RINGS)[:_RINGS]
        for a, b in ((one, other), (one, one), (other, other))
    )
    return shared / (np.sqrt(own[0] * own[1]) + 1e-300)
