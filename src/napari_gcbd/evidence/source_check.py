"""What happens to my objects? Injected sources, summed up by brightness."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.evidence.check import Outcome, Remark
from napari_gcbd.evidence.figures import Figure, Plot, Series, Table, rounded
from napari_gcbd.evidence.injection import (
    APERTURE,
    SNRS,
    Measured,
    Sources,
    inject,
    matched_noise_gain,
    room_in,
)
from napari_gcbd.evidence.trial import Simulated
from napari_gcbd.progress import Monitor

QUESTION = "What happens to my objects?"
FLUX_TOLERANCE = 0.1
WIDTH_TOLERANCE = 0.2
DETECTION = 4.0  # sigmas of the input's noise
SNR_LIMITS = (7, 10)  # for the brightest source that is plainly harmed
_WANTED, _FEWEST = 32 * len(SNRS), 6 * len(SNRS)
_MOST_PASSES = 16


class Summary(NamedTuple):
    """One value for each brightness."""

    bias: NDArray
    bias_error: NDArray
    shift: NDArray
    recovered: NDArray
    widening: NDArray


def check_sources(
    windows: Sequence[Simulated], fwhm: float, rng: Generator, monitor: Monitor
) -> "SourceCheck | Remark":
    batches = _inject_enough(windows, fwhm, rng, monitor)
    if sum(len(batch.rung) for batch in batches) < _FEWEST:
        sentence = f"The image has too little room to inject sources {fwhm:g} pixels wide."
        return Remark(QUESTION, Outcome.UNTESTED, sentence)
    rung, flux, before, after = (np.concatenate(p, axis=-1) for p in zip(*batches, strict=True))
    groups = [rung == index for index in range(len(SNRS))]
    summaries = (
        [_summary(Measured(*before[:, g])) for g in groups],
        [_summary(Measured(*after[:, g]), Measured(*before[:, g]).flux) for g in groups],
    )
    fluxes = np.array([np.median(flux[g]) for g in groups])
    return SourceCheck(fwhm, len(rung), fluxes, *(Summary(*np.transpose(s)) for s in summaries))


def _inject_enough(
    windows: Sequence[Simulated], fwhm: float, rng: Generator, monitor: Monitor
) -> list[Sources]:
    """Every window once, and then again with sources in other places."""
    roomy = [w for w in windows if room_in(w.trial.good.shape, fwhm)]
    turns = list(islice(cycle(roomy), max(_MOST_PASSES, len(roomy))))
    if sum(room_in(w.trial.good.shape, fwhm) for w in turns) < _FEWEST:
        return []
    noise_gain, batches, done = matched_noise_gain(roomy, fwhm), [], 0
    for turn, window in enumerate(turns):
        if done >= _WANTED and turn % len(roomy) == 0:
            break
        monitor.check()
        batches.append(inject(window, fwhm, noise_gain, done, rng))
        done += len(batches[-1].rung)
    return batches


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
        float(np.median(measured.shift)),
        float(np.mean(measured.snr >= DETECTION)),
        np.sqrt(spread / (2 - spread)) - 1,
    )


@dataclass(frozen=True, repr=False)
class SourceCheck:
    fwhm: float
    count: int
    flux: NDArray  # the median of the sources at each of `SNRS`, in the image's units
    before: Summary
    after: Summary
    question = QUESTION

    @property
    def _first_trusted(self) -> int | None:
        biased = np.flatnonzero(np.abs(self.after.bias) + self.after.bias_error > FLUX_TOLERANCE)
        # A source that is seldom found has no flux to trust.
        first = max(biased.max(initial=-1) + 1, np.searchsorted(SNRS, DETECTION))
        return int(first) if first < len(SNRS) else None

    @property
    def faintest_flux(self) -> float | None:
        """From which the mean flux is right to 10%, on this image's typical background."""
        return None if (first := self._first_trusted) is None else float(self.flux[first])

    @property
    def faintest_snr(self) -> int | None:
        return None if (first := self._first_trusted) is None else int(SNRS[first])

    @property
    def _widening(self) -> float:
        """Of bright sources, whose width is well measured."""
        return float(self.after.widening[-2:].mean())

    @property
    def outcome(self) -> Outcome:
        harmed = np.abs(self.after.bias) - 2 * self.after.bias_error > FLUX_TOLERANCE
        return max(
            Outcome.of(SNRS[harmed].max(initial=0), SNR_LIMITS),
            Outcome.of(abs(self._widening), (WIDTH_TOLERANCE / 2, WIDTH_TOLERANCE)),
            Outcome.DOUBTFUL if self.faintest_flux is None else Outcome.PASSED,
        )

    @property
    def sentence(self) -> str:
        sources = f"Point sources {self.fwhm:g} pixels wide"
        if self.faintest_flux is None:
            sentence = f"{sources} do not keep their flux to 10%, even at S/N {SNRS[-1]}."
        else:
            only = "only " * (self.outcome != Outcome.PASSED)
            sentence = (
                f"{sources} keep their flux to 10% {only}from a total of "
                f"{rounded(self.faintest_flux)} (S/N {self.faintest_snr}) up."
            )
        if abs(self._widening) > WIDTH_TOLERANCE / 2:
            sentence += f" Their width changes by {self._widening:+.0%}."
        return sentence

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
            return Plot(title, "True flux", label, series, log_x=True, **looks)

        band = -100 * FLUX_TOLERANCE, 100 * FLUX_TOLERANCE
        return [
            plot("Flux bias", "%", "bias", 100, band=band, span=band),
            plot("Position error", "Pixels (median)", "shift", 1, log_y=True),
            plot("Share recovered", "%", "recovered", 100, span=(0, 100)),
            self._table(),
        ]

    def _table(self) -> Table:
        after = self.after
        rows: list[tuple[str, ...]] = [
            (
                str(SNRS[i]),
                rounded(self.flux[i]),
                f"{100 * after.bias[i]:+z.1f} ± {100 * after.bias_error[i]:.1f}%",
                f"{after.widening[i]:+z.0%}" if after.recovered[i] >= 0.5 else "–",
            )
            for i in range(len(SNRS))
        ]
        caption = (
            f"{self.count} Gaussian sources with their own shot noise, at random places in the "
            f"image. Flux is summed within {APERTURE:g} FWHM. S/N is that of a matched filter on "
            f"the input, so on a brighter background the same S/N takes more flux. A source is "
            f"recovered if that filter reads {DETECTION:g} σ of the input's noise."
        )
        return Table(("S/N", "True flux", "Flux bias", "Width"), rows, caption)
