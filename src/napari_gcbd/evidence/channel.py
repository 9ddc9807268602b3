"""All the checks of one channel, on a bounded sample of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_gcbd.evidence.check import Check, Outcome, Remark
from napari_gcbd.evidence.levels import Detector
from napari_gcbd.evidence.noise_check import NoiseCheck, check_noise
from napari_gcbd.evidence.options import ReportOptions
from napari_gcbd.evidence.residual_check import ResidualCheck, check_residual
from napari_gcbd.evidence.source_check import SourceCheck, check_sources
from napari_gcbd.evidence.trial import Simulated, Trial
from napari_gcbd.evidence.uncertainty import GainCheck, check_gain
from napari_gcbd.progress import Monitor

STEPS = 3


@dataclass(frozen=True, repr=False)
class ChannelReport:
    """A number is None where the image could not give it."""

    label: str  # empty where the image has one channel
    pixels: int  # in the sample
    sigma: float  # the noise's root mean square
    noise: NoiseCheck | Remark
    residual: ResidualCheck | Remark
    sources: SourceCheck | Remark
    gain: GainCheck | Remark

    def __repr__(self) -> str:
        return f"<checks of {self.label or 'the image'}: {max(c.outcome for c in self.checks)!s}>"

    @property
    def checks(self) -> list[Check]:
        every: list[Check] = [self.noise, self.residual, self.sources, self.gain]
        return list({check.question: check for check in every}.values())

    @property
    def gain_db(self) -> float | None:
        return self.gain.decibels if isinstance(self.gain, GainCheck) else None

    @property
    def faintest_flux(self) -> float | None:
        return self.sources.faintest_flux if isinstance(self.sources, SourceCheck) else None

    @property
    def faintest_snr(self) -> int | None:
        return self.sources.faintest_snr if isinstance(self.sources, SourceCheck) else None

    @property
    def detector(self) -> Detector | None:
        return self.noise.detector if isinstance(self.noise, NoiseCheck) else None


def check_channel(
    label: str, trials: Sequence[Trial], options: ReportOptions, monitor: Monitor
) -> ChannelReport:
    rng, pixels = np.random.default_rng(options.seed), sum(trial.good.size for trial in trials)
    windows = [Simulated.of(trial, rng) for trial in trials if trial.good.any()]
    if not windows:
        blank = Remark("Is there noise?", Outcome.UNTESTED, "It is blank, so nothing is tested.")
        return ChannelReport(label, pixels, 0.0, blank, blank, blank, blank)
    noise = check_noise(windows, options.offset, options.seed, monitor)
    residual = check_residual(windows)
    monitor.advance()
    gain = check_gain(
        windows, residual.surplus if isinstance(residual, ResidualCheck) else 0, monitor
    )
    monitor.advance()
    sources = check_sources(windows, options.fwhm, rng, monitor)
    monitor.advance()
    sigma = np.sqrt(np.mean([np.mean(w.sigma[:, w.trial.good] ** 2) for w in windows]))
    return ChannelReport(label, pixels, float(sigma), noise, residual, sources, gain)
