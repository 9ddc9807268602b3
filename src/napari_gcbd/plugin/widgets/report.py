"""The dock that says whether a result can be trusted."""

from functools import partial
from typing import TYPE_CHECKING, Any

from magicgui.widgets import FloatSpinBox
from qtpy.QtWidgets import QGridLayout, QPushButton, QVBoxLayout, QWidget

from napari_gcbd.options import FWHM_RANGE
from napari_gcbd.plugin import reporting, stages
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.sources import Source
from napari_gcbd.plugin.widgets import dialogs, parts
from napari_gcbd.plugin.widgets.image_panel import ImagePanel
from napari_gcbd.plugin.widgets.pickers import ModelNotes, ResultPicker

if TYPE_CHECKING:
    from napari_gcbd.checks.report.maps import Kind
    from napari_gcbd.checks.report.report import Report

_MAPS: dict["Kind", tuple[str, str]] = {
    "residual": ("Add residual", "The input less the result. It should look like noise."),
    "excess": ("Add flagged areas", "Pink where a plain blur would be nearer the truth."),
    "standard_error": ("Add standard errors", "How sure each pixel of the result is. It is slow."),
}
_MEASURED = FWHM_RANGE[0] - 0.5  # the width's box shows words at its least value
_TONES = ("#2f9e5b", "#8c8c8c", "#e08a1e", "#e0433d")  # by outcome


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
        self.model = ResultPicker("Model", "Denoise first, or load")
        self.load_button = QPushButton("Load…")
        self.fwhm = FloatSpinBox(value=_MEASURED, min=_MEASURED, max=FWHM_RANGE[1], step=0.5)
        self.fwhm.native.setSpecialValueText("Measure it")
        self.fwhm.tooltip = "The full width at half maximum of your stars or spots, in pixels."
        self.offset = FloatSpinBox(value=0, min=-1e9, max=1e9, step=1)
        self.offset.tooltip = "The level of no light. Only the read noise depends on it."
        self.form.addRow("Denoiser", parts.row(self.model, self.load_button))
        self.form.addRow(ModelNotes(self.model))
        self.add_image_fields("Noisy image")
        self.spikes = parts.spikes()
        self.form.addRow("Spikes", self.spikes.native)
        self.form.addRow("Source width", self.fwhm.native)
        self.form.addRow("Camera offset", self.offset.native)
        self.load_button.clicked.connect(self.load_model)

    def _add_findings(self) -> None:
        self.verdict, self.sentence, self.chosen = parts.Text(), parts.Text(), parts.Choice("")
        self.save_button = QPushButton("Save page…")
        self.map_buttons = {kind: QPushButton(title) for kind, (title, _) in _MAPS.items()}
        buttons = QGridLayout()
        for index, button in enumerate([*self.map_buttons.values(), self.save_button]):
            buttons.addWidget(button, *divmod(index, 2))
        for kind, button in self.map_buttons.items():
            button.setToolTip(_MAPS[kind][1])
            button.clicked.connect(partial(self._add_map, kind))
        self._findings = QWidget()
        self._findings.hide()
        self._shown = QVBoxLayout(self._findings)
        self._shown.setContentsMargins(0, 0, 0, 0)
        self._shown.addWidget(self.verdict)
        self._shown.addLayout(buttons)
        self._shown.addWidget(self.chosen)
        self._shown.addWidget(self.sentence)
        self.add_below(self._findings)
        self.save_button.clicked.connect(self._save)
        self.chosen.currentIndexChanged.connect(self._show_check)

    def start(self) -> Job:
        self._forget()
        self._source = self.source()
        options = {
            "fwhm": None if self.fwhm.value == _MEASURED else max(self.fwhm.value, FWHM_RANGE[0]),
            "offset": self.offset.value,
            "neighbours": self.neighbours.value,
            "spikes": self.spikes.value,
        }
        return stages.report(self.model.currentText(), self._source, **options)

    def outcome(self, result: "Report") -> str:
        if result is not self.report:
            self.report, checks = result, list(result.checks.items())
            tone = _TONES[result.outcome]
            self.verdict.setStyleSheet(f"border-left: 4px solid {tone}; padding-left: 4px")
            self.verdict.say(f"{result.name}: {result.verdict}")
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
        self._figures = figures.stacked(shown)
        self._shown.addWidget(self._figures)

    def _set_theme(self) -> None:
        super()._set_theme()
        self._show_check()

    def _add_map(self, kind: "Kind", *_: object) -> None:
        if self.report is not None and self._source is not None:
            start = partial(reporting.add_map, self.viewer, self.report, self._source, kind)
            self.launch(start, lambda layer: f"Added the layer “{layer.name}”.")

    def _save(self) -> None:
        if (report := self.report) is None or self.busy:
            return
        if target := dialogs.ask_to_save(self, f"{report.name} report", ".html", "Pages (*.html)"):
            self.launch(lambda: reporting.save_page(report, *target), lambda p: f"Saved {p}.")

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
