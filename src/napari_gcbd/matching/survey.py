"""The check of a whole image, from a few of its planes, before any of it is denoised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.channels import Channel
from napari_gcbd.matching import sampling, wording
from napari_gcbd.matching.yardstick import Finding, Outcome, Yardstick
from napari_gcbd.progress import Monitor

_TOLD = ("different", "adapted", "same")


@dataclass(frozen=True)
class Survey:
    findings: dict[Channel, Finding]  # of each channel's typical plane
    varies: bool  # from one of the planes read to another

    @property
    def outcome(self) -> Outcome:
        """The gravest of the channels'."""
        outcomes = {finding.outcome for finding in self.findings.values()}
        outcomes |= {"adapted"} if self.varies else set()
        return min(outcomes, key=get_args(Outcome).index)

    @property
    def sentence(self) -> str:
        return wording.of_findings(self.findings, self.varies)


def survey(yardsticks: Mapping[Channel, Yardstick], planes: Planes, monitor: Monitor) -> Survey:
    found: dict[Channel, list[Finding]] = {channel: [] for channel in yardsticks}
    for index in dict.fromkeys(channel.index for channel in yardsticks):
        for plane in sampling.surveyed_planes(planes, index):
            monitor.check()
            values = sampling.read_sample(planes, plane)
            for channel, finding in compare_plane(yardsticks, values, index).items():
                found[channel].append(finding)
    return Survey(
        {channel: _typical(findings) for channel, findings in found.items()},
        any(_varies(findings) for findings in found.values()),
    )


def compare_plane(
    yardsticks: Mapping[Channel, Yardstick], values: np.ndarray, index: int
) -> dict[Channel, Finding]:
    """The findings for the sample of one plane, at `index` along C."""
    return {
        channel: yardstick.compare(values[list(channel.samples)])
        for channel, yardstick in yardsticks.items()
        if channel.index == index
    }


def _typical(findings: Sequence[Finding]) -> Finding:
    """One odd frame neither stops a stack nor sets its gain."""
    told = [finding for finding in findings if finding.outcome in _TOLD]
    different = [finding for finding in told if finding.outcome == "different"]
    if not told:
        return min(findings, key=lambda finding: get_args(Outcome).index(finding.outcome))
    if 2 * len(different) >= len(told):
        return _median(different)
    alike = [finding for finding in told if finding.outcome != "different"]
    same = [finding for finding in alike if finding.outcome == "same"]
    return same[0] if 2 * len(same) >= len(alike) else _median(alike)


def _median(findings: Sequence[Finding]) -> Finding:
    return sorted(findings, key=_log_factor)[(len(findings) - 1) // 2]


def _log_factor(finding: Finding) -> float:
    return float(np.mean([np.log(a.gain * a.strength) for a in finding.adaptations] or 0))


def _varies(findings: Sequence[Finding]) -> bool:
    alike = [finding for finding in findings if finding.outcome in ("adapted", "same")]
    outcomes, factors = {f.outcome for f in alike}, [_log_factor(f) for f in alike]
    return len(outcomes) > 1 or bool(factors and np.ptp(factors) > 0.15)
