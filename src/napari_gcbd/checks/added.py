"""Was anything added? Noise, objects that the input lacks, and objects made from chance."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.checks.band_errors import CELL, in_cells
from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.reading import Sample
from napari_gcbd.checks.templates import SURE, Search, Template

# The first is there to claim wide spots, which the narrow ones would take for their own.
_TEMPLATES = [Template(2.2), Template(1.2), *(Template(1.2, 7, a * np.pi / 12) for a in range(12))]
_VISIBLE, _BY_CHANCE = 2.0, 4.5  # S/N: in a result; and of the peaks that noise alone makes
_KEPT = 0.7  # of such a peak. A denoiser that weighs the odds keeps less
_STANDS_OUT, _AROUND = 4, 49  # times the result's detail in so many pixels, as a texture has
_FEW = 5  # in 256² pixels. A sky has some real stars that faint
_NOISIER, _WIDESPREAD = 0.3, 0.1  # of the noise's variance; and of the area


def added_noise(sample: Sample) -> Finding | None:
    noisy, removed, variance = sample.colours[0]
    good = sample.good[:, 1:, 1:] & sample.good[:, :-1, :-1]
    before, after = (np.diff(np.diff(own, axis=1)) ** 2 / 4 for own in (noisy, noisy - removed))
    added = in_cells((after - before - _NOISIER * variance[:, 1:, 1:]) * good).sum(0)
    if np.mean(added > 0) <= _WIDESPREAD:
        return None
    worst = np.unravel_index(added.argmax(), added.shape)
    return Finding(
        Outcome.FAILED,
        "The result is noisier than the input, as {place}: use the input.",
        sample.excerpt.place(*(slice(CELL * (at - 1), CELL * (at + 2)) for at in worst)),
    )


def added_objects(sample: Sample) -> Finding | None:
    """In the mean of a stack's planes, since one plane's objects may come from its neighbours."""
    empty = np.asarray(sample.good.all(0))
    for colour in range(len(sample.colours)):
        search = Search(sample, sample.lasting(colour), colour)
        # By the noise beside it, or a false spot would be excused by its own shot noise.
        noisy, removed = np.stack([search.scores(own, around=1.5)[:, 0] for own in _TEMPLATES], 1)
        empty = empty & ~ndimage.maximum_filter(np.abs(noisy).max(0) > SURE, 13)
        if found := _false_objects(sample, noisy, noisy - removed, empty):
            return found
    return None


def _false_objects(
    sample: Sample, noisy: NDArray, result: NDArray, empty: NDArray
) -> Finding | None:
    """From scores of shape (templates, height, width). `empty` is far from any sure object."""
    best = np.abs(result).max(0)
    rows, columns = np.nonzero((best > _VISIBLE) & (best == ndimage.maximum_filter(best, 9)))
    kind, height = np.abs(result[:, rows, columns]).argmax(0), best[rows, columns]
    seen = noisy[kind, rows, columns] * np.sign(result[kind, rows, columns])
    usual = ndimage.uniform_filter(np.abs(result) * empty, _AROUND, axes=(1, 2))[
        kind, rows, columns
    ]
    usual /= ndimage.uniform_filter(1.0 * empty * (result[-1] != 0), _AROUND)[rows, columns].clip(
        0.1
    )
    lacking = (
        (height - np.abs(seen) > _VISIBLE) & (height - seen > _BY_CHANCE) & (seen < height / 2)
    )
    chance = empty[rows, columns] & (kind > 0) & (seen < _BY_CHANCE) & (height > _KEPT * seen)
    chance &= height > _STANDS_OUT * 1.25 * usual
    if not lacking.any() and chance.sum() < _FEW * max(1, best.size / 256**2):
        return None
    worst = np.argmax(height * (lacking if lacking.any() else chance))
    template = _TEMPLATES[kind[worst]]
    noun = "line" if template.length else "spot"
    place = sample.excerpt.place(*template.around(rows[worst], columns[worst]))
    if lacking.any():
        sentence = f"The result has a {noun} {{place}} that the input lacks: use the input there."
        return Finding(Outcome.FAILED, sentence, place)
    return Finding(
        Outcome.DOUBTFUL,
        f"The result shows {chance.sum()} faint {noun}s that noise alone could have made, as "
        "{place}: believe only those that a second exposure repeats.",
        place,
    )
