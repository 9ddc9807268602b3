"""What happens to my objects? Injected spots, discs and filaments, summed up by brightness."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.checks.findings import Outcome, rounded
from napari_gcbd.checks.report import injection
from napari_gcbd.checks.report.check import Remark
from napari_gcbd.checks.report.figures import Figure, Plot, Series, Table
from napari_gcbd.checks.report.injection import APERTURE, DISC, FILAMENT, POINT, Measured, Shape
from napari_gcbd.checks.report.trial import Trial
from napari_gcbd.progress import Monitor

# A source's brightness is its signal-to-noise ratio in the input, under a matched filter.
SNRS, EXTENDED_SNRS = (2, 3, 5, 7, 10, 15, 30, 100), (7, 15, 30)
FLUX_TOLERANCE, WIDTH_TOLERANCE = 0.1, 0.2
DETECTED = 4  # the S/N below which a source is seldom found, and has no flux or width to trust
SNR_LIMITS = (7, 10)  # for the brightest source that is plainly harmed
_WANTED, _FEWEST = 32, 6  # sources of each brightness
_MOST_PASSES, FEW_PASSES = 16, 4  # for spots, which the verdict needs; and for the notes
_COSTLY = 2**19  # pixels denoised, which take a second or two


class Summary(NamedTuple):
    """One value for each brightness. Changes are shares of the truth."""

    bias: NDArray  # in flux
    bias_error: NDArray
    widening: NDArray
    ellipticity: NDArray
    shift: NDArray  # pixels


class Injected(NamedTuple):
    number: int
    flux: NDArray  # the median at each S/N, in the image's units
    before: Summary
    after: Summary


def passes(
    trials: Sequence[Trial], fwhm: float, wanted: int, fewest: int, patience: int, monitor: Monitor
) -> Iterator[Trial]:
    """The trials in turn, until they have had room for the `wanted` number of sources.

    There are none unless the `fewest` fit in `patience` passes, and few once those are costly.
    """
    roomy = [trial for trial in trials if injection.room_in(trial, fwhm)]
    turns = list(islice(cycle(roomy), _MOST_PASSES))
    rooms = [injection.room_in(own, fwhm) * len(injection.planes_to_fill(own)) for own in turns]
    if sum(rooms[:patience]) < fewest:
        return
    done = pixels = 0
    for trial, room in zip(turns, rooms, strict=True):
        monitor.check()
        yield trial
        done, pixels = done + room, pixels + trial.all_values[:, 0].size
        if done >= wanted or (pixels >= _COSTLY and done >= 2 * fewest):
            return


def _injected(
    trials: Sequence[Trial], kind: Shape, fwhm: float, rng: Generator, monitor: Monitor
) -> Injected | None:
    """None if there is too little room."""
    snrs: Sequence[float]
    snrs, wanted, patience = SNRS, _WANTED, _MOST_PASSES
    if kind != POINT:
        snrs, wanted, patience = EXTENDED_SNRS, _WANTED // 4, FEW_PASSES
    found = np.zeros((2 + 2 * len(Measured._fields), 0))
    for trial in passes(trials, fwhm, wanted * len(snrs), _FEWEST * len(snrs), patience, monitor):
        found = np.hstack([found, injection.inject(trial, kind, fwhm, snrs, found.shape[1], rng)])
    if found.shape[1] < _FEWEST * len(snrs):
        return None
    fluxes, before, after = [], [], []
    for snr in snrs:
        _, flux, *measured = found[:, found[0] == snr]
        in_input, in_result = (Measured(*rows) for rows in np.split(np.array(measured), 2))
        fluxes.append(np.median(flux))
        before.append(_summary(in_input))
        after.append(_summary(in_result, in_input.flux))
    summaries = (Summary(*np.transpose(rows)) for rows in (before, after))
    return Injected(found.shape[1], np.array(fluxes), *summaries)


def _summary(measured: Measured, input_flux: NDArray | None = None) -> tuple[float, ...]:
    flux = measured.flux
    if input_flux is not None:
        # The input's flux is right on average, so the scatter that the two share is only noise.
        shared = np.cov(flux, input_flux)[0, 1] / (input_flux.var(ddof=1) + 1e-30)
        flux = flux - np.clip(shared, 0, 1) * (input_flux - 1)
    # Under a window of the true width w, a source of width v has a moment of 2v² / (v² + w²).
    spread = np.clip(np.median(measured.spread), 0.1, 1.9)
    return (
        flux.mean() - 1,
        flux.std(ddof=1) / np.sqrt(len(flux) - 1),
        np.sqrt(spread / (2 - spread)) - 1,
        float(np.median(measured.ellipticity)) - 1,
        float(np.median(measured.shift)),
    )


def _no_room(fwhm: float, outcome: Outcome) -> Remark:
    return Remark(outcome, f"The image has too little room to add objects {fwhm:g} pixels wide.")


def _flux_bias(after: Summary, index: int) -> str:
    return f"{100 * after.bias[index]:+z.1f} ± {100 * after.bias_error[index]:.1f}%"


def check_sources(
    trials: Sequence[Trial], fwhm: float, unit: str, rng: Generator, monitor: Monitor
) -> "SourceCheck | Remark":
    found = _injected(trials, POINT, fwhm, rng, monitor)
    brief = trials[0].stretch.pattern is not None
    return SourceCheck(fwhm, unit, brief, *found) if found else _no_room(fwhm, Outcome.UNTESTED)


@dataclass(frozen=True, repr=False)
class SourceCheck:
    fwhm: float
    unit: str  # of the image's values, in words
    brief: bool  # each is in one plane, of a stack whose planes borrow
    count: int
    flux: NDArray
    before: Summary
    after: Summary

    @property
    def _first_trusted(self) -> int | None:
        biased = np.flatnonzero(np.abs(self.after.bias) + self.after.bias_error > FLUX_TOLERANCE)
        first = max(biased.max(initial=-1) + 1, np.searchsorted(SNRS, DETECTED))
        return int(first) if first < len(SNRS) else None

    @property
    def faintest_flux(self) -> float | None:
        """From which the mean flux is right to 10%, on this image's typical background."""
        return None if (first := self._first_trusted) is None else float(self.flux[first])

    @property
    def faintest_snr(self) -> int | None:
        return None if (first := self._first_trusted) is None else SNRS[first]

    @property
    def _widening(self) -> float:
        """Of bright sources, whose width is well measured."""
        return float(self.after.widening[-2:].mean())

    @property
    def outcome(self) -> Outcome:
        harmed = np.abs(self.after.bias) - 2 * self.after.bias_error > FLUX_TOLERANCE
        return max(
            Outcome.of(np.array(SNRS)[harmed].max(initial=0), SNR_LIMITS),
            Outcome.of(abs(self._widening), (WIDTH_TOLERANCE / 2, WIDTH_TOLERANCE)),
            Outcome.DOUBTFUL if self.faintest_flux is None else Outcome.PASSED,
        )

    @property
    def sentence(self) -> str:
        spots = f"{'one-plane spots' if self.brief else 'spots'} {self.fwhm:g} pixels wide"
        if self.faintest_flux is None:
            sentence = f"Even bright {spots} are not measured to within 10%."
        else:
            spots = (
                f"Only {spots}" if (self.faintest_snr or 0) > SNR_LIMITS[1] else spots.capitalize()
            )
            sentence = (
                f"{spots} and brighter than {rounded(self.faintest_flux)} {self.unit} in all "
                f"(S/N {self.faintest_snr}) are measured to within 10%."
            )
        if abs(self._widening) > WIDTH_TOLERANCE / 2:
            sentence += f" Their width changes by {self._widening:+.0%}."
        return sentence

    @property
    def biases(self) -> str:
        """For a paper."""
        faint, bright = SNRS.index(7), SNRS.index(30)
        return (
            f"For {self.count} injected Gaussian sources (FWHM {self.fwhm:g} pixels), the mean "
            f"flux bias was {_flux_bias(self.after, faint)} at a signal-to-noise ratio of 7 and "
            f"{_flux_bias(self.after, bright)} at 30, and widths changed by "
            f"{self.after.widening[faint]:+z.0%} and {self.after.widening[bright]:+z.0%}."
        )

    def figures(self) -> list[Figure]:
        def plot(title: str, label: str, name: str, scale: int, **looks: Any) -> Plot:
            series = tuple(
                Series(
                    when,
                    self.flux,
                    scale * getattr(summary, name),
                    scale * summary.bias_error if name == "bias" else None,
                    "both",
                )
                for when, summary in (("Input", self.before), ("Result", self.after))
            )
            return Plot(title, "True brightness", label, series, log_x=True, **looks)

        band = -100 * FLUX_TOLERANCE, 100 * FLUX_TOLERANCE
        rows: list[tuple[str, ...]] = [
            (
                str(snr),
                rounded(self.flux[i]),
                _flux_bias(self.after, i),
                f"{widening:+z.0%}" if snr > DETECTED else "–",
            )
            for i, (snr, widening) in enumerate(zip(SNRS, self.after.widening, strict=True))
        ]
        caption = (
            f"{self.count} Gaussian spots with their own shot noise were added at random places, "
            f"in a stack each to one plane. Brightness is the sum within {APERTURE:g} widths. S/N "
            "is that of a matched filter on the input, so a brighter background needs more."
        )
        return [
            plot("Error in brightness", "%", "bias", 100, band=band, span=band),
            plot("Error in position", "Pixels (median)", "shift", 1, log_y=True),
            Table(("S/N", "True brightness", "Its error", "Width"), rows, caption),
        ]


def check_extended(
    trials: Sequence[Trial], fwhm: float, rng: Generator, monitor: Monitor
) -> Remark:
    discs, filaments = (_injected(trials, kind, fwhm, rng, monitor) for kind in (DISC, FILAMENT))
    if discs is None or filaments is None:
        return _no_room(fwhm, Outcome.NOTE)
    rows: list[tuple[str, ...]] = [
        (
            name,
            str(snr),
            _flux_bias(after, i),
            f"{after.widening[i]:+z.0%}",
            f"{after.ellipticity[i]:+z.0%}" if name == "Oval" else "–",
        )
        for name, after in (("Oval", discs.after), ("Filament", filaments.after))
        for i, snr in enumerate(EXTENDED_SNRS)
    ]
    caption = (
        f"{discs.number} ovals of {DISC.length * fwhm:.2g} by {DISC.width * fwhm:.2g} pixels, like "
        f"small cells or galaxies, and {filaments.number} filaments of "
        f"{FILAMENT.length * fwhm:.2g} by {FILAMENT.width * fwhm:.2g}, at any angle. Each "
        "column is the error against the truth."
    )
    table = Table(("Object", "S/N", "Brightness", "Width", "Ellipticity"), rows, caption)
    sentence = (
        f"At S/N {EXTENDED_SNRS[1]}, added ovals changed by {discs.after.bias[1]:+z.0%} in "
        f"brightness and {discs.after.ellipticity[1]:+z.0%} in ellipticity, and filaments by "
        f"{filaments.after.bias[1]:+z.0%} in brightness and "
        f"{filaments.after.widening[1]:+z.0%} in width."
    )
    return Remark(Outcome.NOTE, sentence, lambda: [table])
