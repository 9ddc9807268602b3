"""Bringing one channel of an older model file to today's format, as it loads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.noise import storing
from napari_gcbd.noise.moments import DOUBLINGS, KNOTS, MomentMatched, fourier_power
from napari_gcbd.profile.curve import UNREAD

Entry = dict[str, Any]
Arrays = dict[str, NDArray]
_GUESSED = 0.3  # an uncertainty at which matching takes a level for one that the model has not seen


def has_checksum(description: Entry) -> bool:
    return description["format"] > 1


def migrated(description: Entry, entry: Entry, arrays: Arrays) -> tuple[Entry, Arrays]:
    """Format 3 only added the merger. A model without one goes on plane by plane."""
    version = description["format"]
    if version < 2:
        entry, arrays = _with_sampler(entry, arrays)
    if version < 4:
        arrays = arrays | _for_matching(arrays, len(entry["samples"]))
    return entry, arrays


def _with_sampler(entry: Entry, arrays: Arrays) -> tuple[Entry, Arrays]:
    """Format 1 holds only the spectrum, so its noise is taken to be Gaussian."""
    spectrum = arrays["spectrum"]
    unbent = np.tile(KNOTS, (len(spectrum), DOUBLINGS + 1, 1))
    gaussian = MomentMatched(fourier_power(spectrum), np.ones((len(spectrum), 1, 1)), unbent)
    kind, numbers = storing.to_arrays(gaussian)
    sampler = {f"sampler.{name}": array for name, array in numbers.items()}
    return entry | {"sampler": kind, "options": {}}, arrays | sampler


def _for_matching(arrays: Arrays, samples: int) -> Arrays:
    """Formats 2 and 3 hold the tails and the variance at each level, from an older estimator."""
    unread = np.full((samples, bands.BANDS, bands.BANDS), UNREAD)
    new: Arrays = {"spectrum_uncertainty": unread}
    for s in range(samples):
        levels, variances = arrays[f"curve.{s}"]
        # Where nothing bright was smooth, that estimator went on flat from the background, at 0.
        guessed = (variances[-1] == variances[-2]) & (levels > 3 * np.sqrt(variances))
        new[f"uncertainty.{s}"] = np.where(guessed, _GUESSED, UNREAD)
        new[f"tails.{s}"] = np.full(len(levels), np.nan)
        if (read_at := arrays.get(f"reading.{s}.level")) is None:
            continue
        tails, variance = (arrays[f"reading.{s}.{name}"] for name in ("tails", "variance"))
        new[f"tails.{s}"] = np.interp(levels, read_at, tails)
        if len(levels) == 2:  # the paper's flat curve: only this reading says what the noise is
            knots = np.r_[read_at[0] - 1, read_at, read_at[-1] + 1]
            new[f"read.curve.{s}"] = np.stack([knots, np.pad(variance, 1, "edge")])
            new[f"read.tails.{s}"] = np.pad(tails, 1, "edge")
            new[f"read.uncertainty.{s}"] = np.full(len(knots), UNREAD)
            new["read.spectrum_uncertainty"] = np.full_like(unread, np.inf)
            new |= {f"read.{name}": arrays[name] for name in ("offset", "scale", "spectrum")}
    return new
