"""The check of a whole image, from a few of its planes, before any of it is denoised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel, sample_groups, select
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.spikes.masks import finder_for
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.model.matching import sampling, wording
from napari_gcbd.model.matching.comparison import (
    FEWEST_PIXELS,
    Finding,
    Outcome,
    as_window,
    compare,
)
from napari_gcbd.progress import Monitor

_DECIDED = ("different", "adapted", "same")


@dataclass(frozen=True)
class Survey:
    findings: dict[Channel, Finding]  # of each channel's typical plane

    @property
    def outcome(self) -> Outcome:
        """The gravest of the channels'."""
        outcomes = {finding.outcome for finding in self.findings.values()}
        return min(outcomes, key=get_args(Outcome).index)

    @property
    def sentence(self) -> str:
        return wording.of_findings(self.findings)


def survey(profiles: Mapping[Channel, NoiseProfile], planes: Planes, monitor: Monitor) -> Survey:
    findings = {}
    for index in range(planes.channels):
        samples = []
        for plane in sampling.surveyed_planes(planes, index):
            monitor.check()
            samples.append(sampling.read_sample(planes, plane))
        modelled = {
            channel: profile for channel, profile in profiles.items() if channel.index == index
        }
        for channel, profile in modelled.items():
            monitor.check()
            found = [compare(profile, values[channel.span]) for values in samples]
            if _typical(found).outcome == "different" and finder_for(planes).for_reading:
                found = _or_with_spikes(found, profile, planes, channel)
            findings[channel] = _typical(found)
        covered = {sample for channel in modelled for sample in channel.samples}
        findings |= _left_noisy(samples, index, covered)
    return Survey(findings)


def _left_noisy(
    samples: Sequence[NDArray], index: int, covered: set[int]
) -> dict[Channel, Finding]:
    """The channels that have noise here, and had none to learn when the model was fitted."""
    if len(covered) == len(samples[0]):
        return {}
    windows = [as_window(values) for values in samples]
    return {
        Channel(index, group): Finding("different", (), wording.NOT_LEARNED)
        for group in sample_groups(windows)
        if not covered.issuperset(group)
        and any(window.good.sum() >= FEWEST_PIXELS for window in select(windows, group))
    }


def _or_with_spikes(
    found: list[Finding], profile: NoiseProfile, planes: Planes, channel: Channel
) -> list[Finding]:
    """Spikes were part of a model's noise, if it was fitted where they were not filled."""
    raw, surveyed = planes.with_spikes(), sampling.surveyed_planes(planes, channel.index)
    again = [compare(profile, sampling.read_sample(raw, at)[channel.span]) for at in surveyed]
    return found if _typical(again).outcome == "different" else again


def _typical(findings: Sequence[Finding]) -> Finding:
    """One odd frame neither stops a stack nor sets its gain."""
    decided = [finding for finding in findings if finding.outcome in _DECIDED]
    different = [finding for finding in decided if finding.outcome == "different"]
    if not decided:
        return min(findings, key=lambda finding: get_args(Outcome).index(finding.outcome))
    if 2 * len(different) >= len(decided):
        return _median(different)
    alike = [finding for finding in decided if finding.outcome != "different"]
    same = [finding for finding in alike if finding.outcome == "same"]
    return same[0] if 2 * len(same) >= len(alike) else _median(alike)


def _median(findings: Sequence[Finding]) -> Finding:
    return sorted(findings, key=_log_factor)[(len(findings) - 1) // 2]


def _log_factor(finding: Finding) -> float:
    return float(np.mean([np.log(a.gain * a.strength) for a in finding.adaptations] or 0))
