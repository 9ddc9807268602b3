"""The dock that says whether a result can be trusted."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

from magicgui.widgets import FloatSpinBox
from qtpy.QtWidgets import QLayout, QWidget

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.options import FWHM_RANGE
from napari_gcbd.plugin import reporting, stages
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.places import show_place
from napari_gcbd.plugin.sources import Source
from napari_gcbd.plugin.verdicts import LayerVerdict
from napari_gcbd.plugin.widgets import dialogs, parts
from napari_gcbd.plugin.widgets.findings import VerdictView
from napari_gcbd.plugin.widgets.image_panel import ImagePanel
from napari_gcbd.plugin.widgets.panel import saved

if TYPE_CHECKING:
    from napari_gcbd.checks.report.maps import Kind
    from napari_gcbd.checks.report.report import Report

_MAPS: dict["Kind", tuple[str, str]] = {
    "residual": ("Add residual", "The input less the result. It should look like noise."),
    "excess": ("Add flagged areas", "Pink where a plain blur would be nearer the truth."),
    "standard_error": ("Add standard errors", "How sure each pixel of the result is. It is slow."),
}
_MEASURED = FWHM_RANGE[0] - 0.5  # the width's box shows words at its least value


class CheckResult(ImagePanel):
    """Runs the report, and shows one check's figures at a time."""

    def __init__(self, napari_viewer: Any) -> None:
        self.report: Report | None = None
        self._source: Source | None = None
        self._figures: QWidget | None = None
        about = "Tests what a denoiser does to your noisy image. It needs no reference."
        super().__init__(napari_viewer, about, "Check")
        self._add_inputs()
        self._add_findings()
        self.viewer.layers.events.removed.connect(self._on_removed)

    def _add_inputs(self) -> None:
        self.fwhm = FloatSpinBox(value=_MEASURED, min=_MEASURED, max=FWHM_RANGE[1], step=0.5)
        self.fwhm.native.setSpecialValueText("Measure it")
        self.fwhm.tooltip = "The full width at half maximum of your smallest objects, in pixels."
        self.offset = FloatSpinBox(value=0, min=-1e9, max=1e9, step=1)
        self.offset.tooltip = "The level of no light. Only the read noise depends on it."
        self.add_models("Denoise first, or load")
        self.add_image_fields("Noisy image")
        self.add_choice("spikes")
        self.form.addRow("Spot width", self.fwhm.native)
        self.form.addRow("Camera offset", self.offset.native)

    def _add_findings(self) -> None:
        self.verdict = VerdictView(self._show_me)
        self.sentence, self.chosen = parts.Text(), parts.Choice()
        self.save_button = parts.button("Save page…", self._save)
        self.map_buttons = {
            kind: parts.button(title, partial(self._add_map, kind), tooltip)
            for kind, (title, tooltip) in _MAPS.items()
        }
        buttons = parts.in_pairs([*self.map_buttons.values(), self.save_button])
        self._findings = parts.column(self.verdict, buttons, self.chosen, self.sentence)
        self._findings.hide()
        self.add_below(self._findings)
        self.chosen.currentIndexChanged.connect(self._show_check)

    def start(self) -> Job:
        self._forget()
        self._source = self.source()
        fwhm = None if self.fwhm.value == _MEASURED else max(self.fwhm.value, FWHM_RANGE[0])
        options: dict[str, Any] = self.options() | {"fwhm": fwhm, "offset": self.offset.value}
        return stages.report(self.model.currentText(), self._source, **options)

    def outcome(self, result: "Report") -> str:
        if result is not self.report and self._source is not None:
            self.report, checks = result, list(result.checks.items())
            shown = LayerVerdict.of(result, result.verdict, self._source)
            self.verdict.show_verdict(shown, result.name)
            self.chosen.addItems([f"{check.outcome!s}: {title}" for title, check in checks])
            # The worst check, and of equals the first that has something to show.
            ranks = [(check.outcome, bool(result.figures[title])) for title, check in checks]
            self.chosen.setCurrentIndex(ranks.index(max(ranks)))
            self._findings.show()
        return ""

    def _show_check(self) -> None:
        if self._figures is not None:
            self._figures.hide()
            self._figures.deleteLater()
            self._figures = None
        if self.report is None or self.chosen.currentIndex() < 0:
            return
        from napari_gcbd.plugin.widgets import figures  # matplotlib is slow to import

        title, theme = list(self.report.checks)[self.chosen.currentIndex()], self.viewer.theme
        self.sentence.say(self.report.checks[title].sentence)
        shown = [figures.widget_for(f, theme) for f in self.report.figures[title]]
        self._figures = parts.column(*shown)
        cast(QLayout, self._findings.layout()).addWidget(self._figures)

    def _show_me(self, box: Box) -> None:
        if (source := self._source) is not None:
            show_place(self.viewer, source.layer, source.metadata["axes"], box)

    def _set_theme(self) -> None:
        super()._set_theme()
        self._show_check()

    def _add_map(self, kind: "Kind") -> None:
        if self.report is not None and self._source is not None:
            start = partial(reporting.add_map, self.viewer, self.report, self._source, kind)
            self.launch(start, lambda layer: f"Added the layer “{layer.name}”.")

    def _save(self) -> None:
        if (report := self.report) is None or self.busy:
            return
        if target := dialogs.ask_to_save(self, f"{report.name} report", ".html", "Pages (*.html)"):
            self.launch(lambda: Job.writing(report.save, *target), saved)

    def _on_removed(self, event: Any) -> None:
        """A report holds its image, and a finished job its layer: neither may outlive them."""
        if self._source is not None and event.value in self._source.layers:
            self.cancel()
            self._forget()
            self.job = None
        elif self.job is not None and event.value is self.job.result:
            self.job = None

    def _forget(self) -> None:
        self.report = self._source = None
        self.chosen.clear()
        self._findings.hide()
