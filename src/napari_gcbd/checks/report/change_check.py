"""What happens to changes from plane to plane? Spots are added twice: steady, and changing."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.report.check import Remark
from napari_gcbd.checks.report.figures import Plot, Series, Table
from napari_gcbd.checks.report.injection import Grid, in_turn, room_in
from napari_gcbd.checks.report.trial import Trial

_SNRS = (3, 7, 15)  # in each plane
_DIP, _STEP = -0.3, 0.3  # shares of a spot's brightness
_DIPS_APART = 5  # planes, so that the planes between can show what spreads
_FEWEST_PLANES = 4


def check_changes(trials: Sequence[Trial], fwhm: float, rng: Generator) -> Remark | None:
    """None unless planes borrow from each other."""
    trial = max(trials, key=lambda trial: len(trial.good))
    if trial.stretch.pattern is None:
        return None
    grid, count = Grid(trial, fwhm, rng) if room_in(trial, fwhm) else None, len(trial.good)
    snr = in_turn(_SNRS, grid.usable(count // 2), 0, rng) if grid else np.zeros(0)
    if grid is None or count < _FEWEST_PLANES or not snr.any():
        return Remark(Outcome.NOTE, "The stack is too small to add spots that change.")
    spots = grid.draw(grid.peaks(snr, trial.result[count // 2]))
    planes = np.arange(count)
    courses = np.array([_DIP * (planes % _DIPS_APART == 1), _STEP * (planes >= count // 2)])
    change = trial.on_all_planes(courses.sum(0)[:, None, None, None] * spots)
    # Both have the same noise, so their difference is what is left of the changes.
    steady = trial.all_values + spots
    kept = np.nan_to_num(trial.denoised(steady + change) - trial.denoised(steady)).mean(1)
    curves = grid.total(kept, grid.profile) / (grid.total(spots, grid.profile) + 1e-300)
    means = {level: curves[:, snr == level].mean(1) for level in _SNRS if level in snr}
    design = np.c_[courses.T, np.ones(count)]
    shares = {level: np.linalg.lstsq(design, curve)[0][:2] for level, curve in means.items()}
    shown = sorted(shares)[len(shares) // 2]
    sentence = (
        f"Added spots of S/N {shown} in each plane kept {shares[shown][0]:.0%} of a dip that lasts "
        f"one plane, and {shares[shown][1]:.0%} of a step."
    )
    rows: list[tuple[str, ...]] = [(str(s), f"{a:.0%}", f"{b:.0%}") for s, (a, b) in shares.items()]
    caption = (
        f"{np.count_nonzero(snr)} still spots that dim by {-_DIP:.0%} in every fifth plane, and "
        f"brighten by {_STEP:.0%} halfway."
    )
    series = (
        Series("Added", planes, 100 * courses.sum(0)),
        Series("Result", planes, 100 * means[shown], style="points"),
    )
    plot = Plot(f"A spot of S/N {shown}", "Plane", "Change in brightness, %", series)
    table = Table(("S/N in each plane", "Dips kept", "Step kept"), rows, caption)
    return Remark(Outcome.NOTE, sentence, lambda: [plot, table])
