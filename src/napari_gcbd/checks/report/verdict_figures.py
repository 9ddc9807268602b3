"""What the verdict's tests have to show."""

from itertools import product

import numpy as np
from scipy import ndimage

from napari_gcbd.checks import verdict as judge
from napari_gcbd.checks.areas import Areas, decibels
from napari_gcbd.checks.band_errors import CELL, on_pixels
from napari_gcbd.checks.findings import rounded
from napari_gcbd.checks.report.figures import Figure, Pictures, Table, picture
from napari_gcbd.checks.sources import Sources, mean_change

_PARTS = 3  # along each side of an image that is tested whole


def figures_for(channel: judge.ChannelVerdict, question: str) -> list[Figure]:
    if channel.areas is None or channel.sources is None:
        return []
    if question == judge.ONLY_NOISE:
        return [_pictures(channel.areas)]
    if question == judge.ALL_NOISE:
        return [_by_region(channel.areas, channel.improvement_db is not None)]
    if question == judge.OBJECTS and channel.sources.groups():
        return [_of_sources(channel.sources)]
    return []


def _pictures(areas: Areas) -> Pictures:
    """Of the excerpt with the most flagged, or else the one with the most in it."""
    flagged = areas.flagged()
    worst = max(
        range(len(flagged)),
        key=lambda i: (flagged[i].mean().round(2), areas.readings[i].result.std()),
    )
    reading = areas.readings[worst]
    plane, shape = len(reading.good) // 2, reading.good.shape[1:]
    noisy, result = reading.excerpt.noisy[plane], reading.excerpt.result[plane]
    flags = on_pixels(flagged[worst], shape)
    low, high = np.nanquantile(reading.excerpt.noisy, (0.005, 0.995))
    reach = 3 * float(np.sqrt(np.mean(reading.sigma**2)))
    limits = low, max(high, low + reach)
    removed = reading.removed / reading.sigma
    smooth = ndimage.gaussian_filter(removed.mean((0, 1))[None], (0, 1.5, 1.5))
    spread = 4 * float(smooth.std()) + 1e-9
    return Pictures(
        {
            "Input": picture(noisy, limits),
            "Result. Pink: a plain blur would be nearer the truth": picture(result, limits, flags),
            "What was removed": picture(noisy - result, (-reach, reach)),
            "The same, smoothed: it should show no specimen": picture(smooth, (-spread, spread)),
        }
    )


def _by_region(areas: Areas, is_known: bool) -> Table:
    rows: list[tuple[str, ...]] = []
    each = zip(areas.readings, areas.errors, areas.tested, areas.flagged(), strict=True)
    for reading, errors, tested, flagged in each:
        parts = _PARTS if len(areas.readings) == 1 else 1
        edges = [np.unique(np.linspace(0, n, parts + 1).round().astype(int)) for n in tested.shape]
        for cells in product(*([*map(slice, own[:-1], own[1:])] for own in edges)):
            if not tested[cells].any():
                continue
            pixels = (slice(CELL * span.start, CELL * span.stop) for span in cells)
            noise = errors.noisy[cells].sum()
            factors = (
                rounded(10 ** (decibels(noise, error[cells].sum()) / 20)) if is_known else "–"
                for error in (errors.result, errors.blurs[areas.best_blur])
            )
            share = flagged[cells].sum() / tested[cells].sum()
            rows.append(
                (
                    reading.excerpt.place.area_in_words(*pixels).capitalize(),
                    *factors,
                    f"{share:.0%}",
                )
            )
    caption = (
        "How many times lower the noise is in the result, and would be after the best Gaussian "
        "blur; and the share of the region where that blur would clearly do better."
    )
    return Table(("Region", "Result", "Blur", "Flagged"), rows, caption)


def _of_sources(sources: Sources) -> Table:
    def change(members: list, name: str) -> str:
        measured = mean_change(members, name)
        return "{:+z.1%} ± {:.1%}".format(*measured) if measured else "–"

    rows: list[tuple[str, ...]] = [
        (
            f"{name} ({len(members)})",
            *(change(members, n) for n in ("flux", "width", "ellipticity")),
        )
        for name, members in sources.groups().items()
    ]
    caption = (
        "Your own isolated objects, from S/N 7 up, and bright from 15: the result against the same "
        "measurement on the input."
    )
    return Table(("Objects", "Brightness", "Width", "Ellipticity"), rows, caption)
