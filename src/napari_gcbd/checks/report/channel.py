"""One channel's part of the report: its verdict, and what a referee may ask besides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.report.camera import Detector, detector_of
from napari_gcbd.checks.report.injection import SNRS, SPACING, Injected, inject
from napari_gcbd.checks.spots import typical_fwhm
from napari_gcbd.checks.trial import ModelledTrial, Trial
from napari_gcbd.checks.verdict import ChannelVerdict, retried
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.options import FWHM_RANGE, RunOptions
from napari_gcbd.progress import Monitor

ADDED_SPOTS = "What happens to spots of a known flux?"
_USUAL_FWHM = 3.0  # pixels: a well-sampled point source


@dataclass(frozen=True, repr=False)
class ChannelReport(ChannelVerdict):
    """A number is None where the image could not give it."""

    injected: Injected | None = None
    detector: Detector | None = None

    @property
    def sigma(self) -> float:
        """The noise's root mean square."""
        samples = self.areas.samples if self.areas else []
        return float(np.mean([own.unit * np.sqrt(np.mean(own.sigma**2)) for own in samples] or 0))

    @property
    def gain_db(self) -> float | None:
        return self.improvement_db

    @property
    def faintest_flux(self) -> float | None:
        """From which the mean flux is right to 10%, on this image's typical background."""
        if not self.injected or (first := self.injected.first_trusted) is None:
            return None
        return float(self.injected.flux[first])

    @property
    def faintest_snr(self) -> int | None:
        first = self.injected.first_trusted if self.injected else None
        return None if first is None else int(SNRS[first])


def report_on(
    verdict: ChannelVerdict,
    trial_at: Callable[[Box], Trial | None],
    sampler: Sampler | None,
    options: RunOptions,
    offset: float,
    monitor: Monitor,
) -> ChannelReport:
    if verdict.areas is None or sampler is None:
        return ChannelReport(**vars(verdict))
    samples = verdict.areas.samples
    trials = [own.trial for own in verdict.halves] or (
        trial_at(own.excerpt.box) for own in retried(samples)
    )
    fitting = max(_USUAL_FWHM, min(samples[0].good.shape[1:]) // 2 / SPACING)
    measured = np.clip(min(typical_fwhm(verdict.spots) or _USUAL_FWHM, fitting), *FWHM_RANGE)
    fwhm, rng = options.fwhm or round(float(measured), 1), np.random.default_rng(options.seed)
    injected = inject([ModelledTrial(own, sampler) for own in trials if own], fwhm, rng, monitor)
    no_room = f"The image has too little room to add spots {fwhm:g} pixels wide."
    note = {ADDED_SPOTS: Finding(Outcome.NOTE, injected.sentence if injected else no_room)}
    detector = detector_of(samples, offset) if samples[0].result.shape[1] == 1 else None
    parts: dict[str, Any] = vars(verdict) | {"findings": verdict.findings | note}
    return ChannelReport(**parts, injected=injected, detector=detector)
