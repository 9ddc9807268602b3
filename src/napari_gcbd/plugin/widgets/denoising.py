"""The two docks that make a denoised layer: all in one, and step 4."""

from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Image
from qtpy.QtWidgets import QPushButton

from napari_gcbd.arrays.layers import layer_axes
from napari_gcbd.arrays.notes import MANY_CHANNELS
from napari_gcbd.plugin import reader, sources, stages, writer
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.status import STAGES
from napari_gcbd.plugin.widgets import dialogs, parts
from napari_gcbd.plugin.widgets.panel import Panel
from napari_gcbd.plugin.widgets.pickers import (
    AxesField,
    LayerPicker,
    NeighboursPicker,
    ResultPicker,
    VariancePicker,
    relay,
)

_NAMES = {"T": "frames", "Z": "slices", "C": "channels", "S": "colours", "Q": "planes"}
_ROUGH = "\n\nThe new layer is only a preview, made without training. The result will replace it."


class _LayerPanel(Panel):
    """Takes one layer, and offers to save what it makes of it."""

    def __init__(self, viewer: Any, about: str, action: str) -> None:
        super().__init__(viewer, about, action)
        self.image, self.axes, self.hint = LayerPicker(self.viewer), AxesField(), parts.Text()
        self.reopen_button = QPushButton("Reopen with the GCBD reader")
        self.save_button = QPushButton("Save result…")
        self.form.addRow("Image", self.image)
        self.form.addRow("Axes", self.axes)
        self.form.addRow(self.hint)
        self.form.addRow(self.reopen_button)
        self.neighbours = NeighboursPicker(self.form, self.axes)
        self.variance = VariancePicker(self.viewer, self.form)
        self.add_below(self.save_button)
        self._result: Image | None = None
        self.save_button.hide()
        self.save_button.clicked.connect(self._save)
        self.reopen_button.clicked.connect(self._reopen)
        self.viewer.layers.events.removed.connect(self._on_removed)
        self.image.picked.connect(self._show_layer)
        self.image.picked.connect(lambda: self.variance.pick(None))  # it was the last image's
        relay.axes_changed.connect(self._show_layer)
        self._show_layer()

    def _show_layer(self) -> None:
        layer = self.axes.layer = self.image.layer
        self.axes.refresh()
        self.neighbours.refresh()
        self.hint.say("Try File > Open Sample > GCBD." if layer is None else _hint(layer))
        self.reopen_button.setVisible(layer is not None and sources.better_reopened(layer))

    def doing(self, job: Job) -> str:
        return f"{job.status}{_ROUGH * job.status.rough}"

    def outcome(self, result: Image) -> str:
        self._result = result
        self.save_button.show()
        verdict = result.metadata.get(sources.VERDICT, "")
        return f"Added the layer “{result.name}”.\n\n{verdict}".strip()

    def _on_removed(self, event: Any) -> None:
        if event.value is self._result:
            self._result = None
            self.save_button.hide()
        if self.job is not None and event.value is self.job.result:
            self.job = None  # or its pixels would stay in memory

    def _reopen(self) -> None:
        self.launch(lambda: reader.reopen(self.viewer, self.image.layer), lambda _: "Reopened.")

    def _save(self) -> None:
        if (layer := self._result) is None or self.busy:
            return
        suffix = writer.usual_suffix(layer.metadata)
        if target := dialogs.ask_to_save(self, layer.name, suffix, writer.FILE_KINDS):
            self.launch(lambda: writer.save(layer, *target), lambda path: f"Saved {path}.")


def _hint(layer: Image) -> str:
    if sources.holds_wrong_fits(layer):
        return "napari's built-in reader has changed this FITS file's values. Open it again."
    axes, guessed = layer_axes(layer)
    lengths = layer.data.shape
    plane = "×".join(str(lengths[axes.index(letter)]) for letter in "YX")
    others = [f"{lengths[i]} {_NAMES[a]}" for i, a in enumerate(axes) if a in _NAMES]
    hint = ", ".join([*others, f"{plane} pixels."])
    if guessed:
        hint += " If a Q is channels, type C in its place: each has noise of its own."
    if "C" in axes and lengths[axes.index("C")] >= MANY_CHANNELS:
        hint += " If those channels are frames or slices, type T or Z in place of C."
    if sources.better_reopened(layer):
        hint += " napari's built-in reader has left out any pixel size and channel names."
    return hint


class Denoise(_LayerPanel):
    """All four stages from one button."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Learns the noise from the image itself, and adds a denoised layer."
        super().__init__(napari_viewer, about, "Denoise")

    def start(self) -> Job:
        chosen = self.image.layer, self.axes.text()
        return stages.denoise(
            self.viewer, *chosen, neighbours=self.neighbours.value, variance=self.variance.layer
        )

    def doing(self, job: Job) -> str:
        steps = list(STAGES)[:4]
        if job.status.stage not in steps:
            return super().doing(job)
        return f"Step {steps.index(job.status.stage) + 1} of 4. {super().doing(job)}"


class Apply(_LayerPanel):
    """Step 4."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Checks that the denoiser suits the image, and applies it, from the plane in view."
        super().__init__(napari_viewer, about, "Apply")
        self.model, self.device = ResultPicker("Model", "Run step 3, or load"), parts.device()
        self.load_button = QPushButton("Load…")
        self.keep_dtype = CheckBox(text="Round to the image's own type")
        self.form.insertRow(0, "Denoiser", parts.row(self.model, self.load_button))
        self.form.addRow("Device", self.device.native)
        self.form.addRow(self.keep_dtype.native)
        self.load_button.clicked.connect(self._load)
        self.refit_button = QPushButton("Refit on this image")
        self.anyway_button = QPushButton("Apply anyway")
        self.refit_button.setToolTip("Learn this image's own noise, and denoise it.")
        self.anyway_button.setToolTip("The result may keep noise, or lose detail.")
        self._offer = parts.row(self.refit_button, self.anyway_button)
        self._column.insertWidget(self._column.indexOf(self.problem) + 1, self._offer)
        self._offer.hide()
        self.refit_button.clicked.connect(lambda: self._accept(self._refit))
        self.anyway_button.clicked.connect(lambda: self._accept(partial(self._apply, "warn")))
        # The offer is about the image and the model that were chosen when it was made.
        self.image.picked.connect(self._withdraw_offer)
        self.model.currentTextChanged.connect(self._withdraw_offer)

    def start(self) -> Job:
        return self._apply("stop")

    def _apply(self, check: str) -> Job:
        chosen = self.model.currentText(), self.image.layer, self.axes.text()
        return stages.apply(self.viewer, *chosen, check=check, **self._options())

    def _refit(self) -> Job:
        return stages.denoise(self.viewer, self.image.layer, self.axes.text(), **self._options())

    def _options(self) -> dict[str, Any]:
        return {
            "device": self.device.value,
            "keep_dtype": self.keep_dtype.value,
            "neighbours": self.neighbours.value,
            "variance": self.variance.layer,
        }

    def _accept(self, start: Callable[[], Job]) -> None:
        self._offer.hide()
        self.launch(start, self.outcome)

    def _withdraw_offer(self) -> None:
        if not self._offer.isHidden():
            self._offer.hide()
            self.problem.say("")

    def _show_job(self) -> None:
        super()._show_job()
        mismatch = self.job.mismatch if self.job and self.job.state == "failed" else ""
        self._offer.setVisible(bool(mismatch))
        if mismatch:
            self.problem.say(f"{mismatch} Nothing was denoised.")

    def _load(self) -> None:
        if path := dialogs.ask_to_open(self, dialogs.MODEL_FILES):
            self.launch(lambda: stages.load_model(path), lambda name: f"Loaded “{name}”.")
