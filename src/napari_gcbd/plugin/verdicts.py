"""A verdict as the docks show it: in a layer's units, and holding no pixels."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.plugin.places import ruler_of
from napari_gcbd.plugin.sources import Source

if TYPE_CHECKING:
    from napari_gcbd.checks.report.report import Report
    from napari_gcbd.checks.verdict import Verdict


class LayerFinding(NamedTuple):
    outcome: Outcome
    sentence: str
    box: Box | None  # of each of the image's layers
    setting: Mapping[str, Any]


class LayerVerdict(NamedTuple):
    outcome: Outcome
    headline: str
    findings: list[LayerFinding]

    @staticmethod
    def of(verdict: "Verdict | Report", line: str, source: Source) -> "LayerVerdict":
        """Where nothing was found, the verdict's whole `line` is the headline."""
        ruler = ruler_of(source.layer, source.channel_axis)
        findings = [
            LayerFinding(f.outcome, f.in_words(ruler), f.box and source.for_layer(f.box), f.setting)
            for f in verdict.findings
        ]
        return LayerVerdict(verdict.outcome, verdict.headline if findings else line, findings)
