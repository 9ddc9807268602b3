"""One channel's part of the report: the verdict's tests, and trials with things added."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_gcbd.checks.report.change_check import check_changes
from napari_gcbd.checks.report.check import Check, Remark
from napari_gcbd.checks.report.detection_check import check_detection
from napari_gcbd.checks.report.injection import SPACING
from napari_gcbd.checks.report.levels import Detector
from napari_gcbd.checks.report.noise_check import NoiseCheck, check_noise
from napari_gcbd.checks.report.source_check import SourceCheck, check_extended, check_sources
from napari_gcbd.checks.report.trial import Trial
from napari_gcbd.checks.report.verdict_figures import figures_for
from napari_gcbd.checks.verdict import ChannelVerdict, worst
from napari_gcbd.options import FWHM_RANGE, RunOptions
from napari_gcbd.progress import Monitor

SPOTS = "What happens to my objects?"
EXTENDED = "What happens to larger objects and filaments?"
CHANGES = "What happens to changes from plane to plane?"
DETECTION = "What would a search for spots find?"
NOISE = "Is the noise model right?"
STEPS = 5  # one for each of those
_USUAL_FWHM = 3.0  # pixels: a well-sampled point source


@dataclass(frozen=True, repr=False)
class ChannelReport:
    """A number is None where the image could not give it."""

    verdict: ChannelVerdict
    checks: dict[str, Check]  # by question
    fwhm: float  # of the injected sources

    def __repr__(self) -> str:
        return f"<checks of {self.verdict.label or 'the image'}: {worst(self.checks.values())!s}>"

    @property
    def sigma(self) -> float:
        """The noise's root mean square."""
        readings = self.verdict.areas.readings if self.verdict.areas else []
        return float(np.sqrt(np.mean([np.mean(own.sigma**2) for own in readings] or 0)))

    @property
    def gain_db(self) -> float | None:
        return self.verdict.improvement_db

    @property
    def sources(self) -> SourceCheck | None:
        return check if isinstance(check := self.checks.get(SPOTS), SourceCheck) else None

    @property
    def noise(self) -> NoiseCheck | None:
        return check if isinstance(check := self.checks.get(NOISE), NoiseCheck) else None

    @property
    def faintest_flux(self) -> float | None:
        return self.sources.faintest_flux if self.sources else None

    @property
    def faintest_snr(self) -> int | None:
        return self.sources.faintest_snr if self.sources else None

    @property
    def detector(self) -> Detector | None:
        return self.noise.detector if self.noise else None


def check_channel(
    verdict: ChannelVerdict,
    trials: Sequence[Trial],
    options: RunOptions,
    offset: float,
    monitor: Monitor,
) -> ChannelReport:
    checks: dict[str, Check] = {
        question: Remark(finding.outcome, finding.sentence, partial(figures_for, verdict, question))
        for question, finding in verdict.findings.items()
    }
    fwhm = options.fwhm or _width(verdict)
    if not (trials := [trial for trial in trials if trial.good.any()]):
        monitor.skip(STEPS)
        return ChannelReport(verdict, checks, fwhm)
    rng = np.random.default_rng(options.seed)
    unit = "counts" if verdict.excerpts[0].place.image.dtype.kind in "iu" else "units"
    steps: dict[str, Callable[[], Check | None]] = {
        SPOTS: partial(check_sources, trials, fwhm, unit, rng, monitor),
        EXTENDED: partial(check_extended, trials, fwhm, rng, monitor),
        CHANGES: partial(check_changes, trials, fwhm, rng),
        DETECTION: partial(check_detection, trials, fwhm, unit, rng, monitor),
        NOISE: partial(
            check_noise, trials, offset, rng, monitor, verdict.improvement_db is not None
        ),
    }
    for question, step in steps.items():
        if (check := step()) is not None:
            checks[question] = check
        monitor.advance()
    return ChannelReport(verdict, checks, fwhm)


def _width(verdict: ChannelVerdict) -> float:
    """That of the image's own sources, as far as there is room to add such."""
    measured = verdict.sources.fwhm if verdict.sources else None
    fitting = max(_USUAL_FWHM, min(verdict.excerpts[0].noisy.shape[2:]) // 2 / SPACING)
    return round(float(np.clip(min(measured or _USUAL_FWHM, fitting), *FWHM_RANGE)), 1)
