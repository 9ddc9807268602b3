"""The docks of steps 1 to 3, which lead to a denoiser."""

from typing import Any

from magicgui.widgets import SpinBox
from qtpy.QtWidgets import QLabel

from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin import stages
from napari_gcbd.plugin.block_layers import BlockLayers
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.widgets import parts
from napari_gcbd.plugin.widgets.charts import Charts
from napari_gcbd.plugin.widgets.choices import LATER_PRESETS
from napari_gcbd.plugin.widgets.layer_pickers import LayerList
from napari_gcbd.plugin.widgets.panel import Panel
from napari_gcbd.plugin.widgets.pickers import ModelNotes, ResultPicker


class ExtractBlocks(Panel):
    """Step 1."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Finds patches that hold noise and little else, and outlines each."
        super().__init__(napari_viewer, about, "Extract blocks")
        self.images = LayerList(self.viewer, tick_one=True)
        self.blocks = ResultPicker("Blocks", "None yet")
        self.draw_button = parts.button("Draw rectangles", lambda: self.attempt(self._draw))
        self.form.addRow(QLabel("Images that share one noise, and their axes"))
        self.form.addRow(self.images)
        self.add_choice("preset")
        self.add_below(parts.Text("To add blocks of your own, draw over empty background:"))
        self.add_below(parts.row(self.blocks, self.draw_button))

    def start(self) -> Job:
        return stages.extract_blocks(self.viewer, *self.images.ticked, **self.options())

    def outcome(self, result: str) -> str:
        return (
            f"Made “{result}”. Green blocks are examples of the noise; orange ones only give its "
            "strength. Delete any that you distrust, then go to step 2."
        )

    def _draw(self) -> None:
        name = self.blocks.currentText()
        if name not in results or not isinstance(results.entry(name), BlockLayers):
            raise GCBDError("Rectangles add to a layer of blocks. Press Extract blocks first.")
        results.entry(name).start_drawing()


class _Training(Panel):
    def __init__(self, viewer: Any, about: str, action: str, charts: Charts) -> None:
        super().__init__(viewer, about, action, charts)
        self.add_choice("preset").offer(LATER_PRESETS)
        self.choices["preset"].value = None
        self.add_choice("device")
        self.seed = SpinBox(max=2**31 - 1, tooltip="The same seed gives the same result.")
        self.form.addRow("Seed", self.seed.native)

    def options(self) -> dict[str, Any]:
        return super().options() | {"seed": self.seed.value}


class TrainNoiseModel(_Training):
    """Step 2."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Learns to make more noise like that in the blocks, as their layers now stand."
        charts = Charts("Wasserstein distance, by step", ("Real noise", "Generated"))
        super().__init__(napari_viewer, about, "Train noise model", charts)
        self.blocks = ResultPicker("Blocks", "Run step 1 first")
        self.form.insertRow(0, "Blocks", self.blocks)
        self.add_choice("kind")

    def start(self) -> Job:
        return stages.train_noise_model(self.blocks.currentText(), **self.options())

    def outcome(self, result: str) -> str:
        made = f": {results[result].description}" if result in results else ""
        return f"Made “{result}”{made}. Go to step 3."


class TrainDenoiser(_Training):
    """Step 3."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Trains a network to remove that noise. Clean images are built in."
        charts = Charts("Loss, by step", ("Noisy", "Denoised"))
        super().__init__(napari_viewer, about, "Train denoiser", charts)
        self.noise = ResultPicker("NoiseModel", "Run step 2 first")
        self.clean = LayerList(self.viewer, tick_one=False)
        self.model = ResultPicker("Model", "None yet")
        self.save_button = parts.button("Save model…", lambda: self.save_model(self.model.value))
        self.form.insertRow(0, "Noise", self.noise)
        self.form.addRow(QLabel("Clean images of your own (optional)"))
        self.form.addRow(self.clean)
        self.add_below(parts.row(self.model, self.save_button))
        self.add_below(ModelNotes(self.model))

    def start(self) -> Job:
        return stages.train_denoiser(self.noise.currentText(), *self.clean.ticked, **self.options())

    def outcome(self, result: str) -> str:
        from napari_gcbd.checks.report.origin import of_denoiser  # it imports torch

        made = f": {of_denoiser(results[result])}" if result in results else ""
        return f"Made “{result}”{made}. Go to step 4."
