"""The two docks that make denoised layers: all in one, and step 4."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Image
from qtpy.QtWidgets import QPushButton

from napari_gcbd.errors import listed
from napari_gcbd.plugin import channels, exporting, sources, stages, trial, writer
from napari_gcbd.plugin.comparison import FLIP_KEY
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.status import STAGES
from napari_gcbd.plugin.widgets import dialogs, parts
from napari_gcbd.plugin.widgets.compare import Compare
from napari_gcbd.plugin.widgets.grain import GrainChoice
from napari_gcbd.plugin.widgets.image_panel import ImagePanel
from napari_gcbd.plugin.widgets.pickers import ModelNotes, ResultPicker

_ROUGH = "The new layer is only a preview, made without training. The result will replace it."
_TRIED = f"Part of this plane now shows a trial. Press {FLIP_KEY} to flip between it and the input."


class _DenoisingPanel(ImagePanel):
    """Offers a trial first, and afterwards to compare and to save."""

    def __init__(self, viewer: Any, about: str, action: str) -> None:
        super().__init__(viewer, about, action)
        self.add_image_fields()
        self.spikes, self.spikes_button = parts.spikes(), QPushButton("Show")
        self.spikes_button.setToolTip("Marks them in a Labels layer.")
        self.spikes_button.clicked.connect(lambda: self.launch(self._find_spikes, _marked))
        self.form.addRow("Spikes", parts.row(self.spikes.native, self.spikes_button))
        self.try_button, self.compare = QPushButton(), Compare(self.viewer)
        self.try_button.setToolTip(
            "Denoises the middle of the view at once. Or draw a region in a Shapes layer."
        )
        self.save_button = QPushButton("Save result…")
        self.save_model_button = QPushButton("Save model…")
        self._saving = parts.row(self.save_button, self.save_model_button, wide=None)
        self._trying = parts.row(self.try_button, wide=None)
        self.add_after(self.run_button, self._trying)
        self.add_after(self.headline, self.compare, self._saving)
        self.idle_only += [self._trying, self.compare, self._saving]
        self._results: list[Image] = []
        self.try_button.clicked.connect(self._try)
        self.save_button.clicked.connect(self._save)
        self.save_model_button.clicked.connect(self._save_model)
        self.viewer.layers.events.removed.connect(self._on_removed)
        self.viewer.layers.selection.events.active.connect(self._watch_shapes)
        self.compare.comparison.changed.connect(self._follow_comparison)
        self._watch_shapes()
        self._follow_comparison()

    def try_out(self) -> Job:
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        """A strength that was chosen on a trial holds for the whole."""
        comparison = self.compare.comparison
        on_trial = any(trial.TRIAL in result.metadata for result, _ in comparison.pairs)
        return {
            "neighbours": self.neighbours.value,
            "spikes": self.spikes.value,
            "strength": comparison.strength if on_trial else 1,
        }

    def doing(self, job: Job) -> str:
        return f"{job.status}\n\n{_ROUGH}" if job.status.rough else str(job.status)

    def outcome(self, result: Image | list[Image]) -> str:
        self._offer_to_save(result if isinstance(result, list) else [result])
        return "\n\n".join(map(_added, channels.as_opened(self._results)))

    def _find_spikes(self) -> Job:
        return stages.find_spikes(self.viewer, self.sources()[0])

    def _tried(self, _: str) -> str:
        return _TRIED

    def _try(self) -> None:
        self.launch(self.try_out, self._tried)

    def _watch_shapes(self) -> None:
        if (active := self.viewer.layers.selection.active) is not None:
            active.events.data.connect(self._name_region)
        self._name_region()

    def _name_region(self) -> None:
        drawn = trial.drawn_shape(self.viewer) is not None
        self.try_button.setText("Try on the shape" if drawn else "Try on this view")

    def _follow_comparison(self) -> None:
        """What is saved is what the slider is about."""
        shown = [result for result, _ in self.compare.comparison.pairs]
        is_other = shown and shown[0] not in self._results and trial.TRIAL not in shown[0].metadata
        self._offer_to_save(shown if is_other else self._results)

    def _offer_to_save(self, layers: list[Image]) -> None:
        self._results = list(layers)
        self._saving.setVisible(bool(layers))

    def _on_removed(self, event: Any) -> None:
        self._offer_to_save([layer for layer in self._results if layer is not event.value])
        made = self.job.result if self.job else None
        if event.value in (made if isinstance(made, list) else [made]):
            self.job = None  # or its pixels would stay in memory

    def _save(self) -> None:
        """Results from one file go to one file."""
        targets = []
        for layers in writer.by_file(self._results):
            name = channels.image_name(channels.as_opened(layers)[0])
            suffix = writer.usual_suffix(layers[0].metadata)
            if not (target := dialogs.ask_to_save(self, name, suffix, writer.FILE_KINDS)):
                return
            targets.append((layers, *target))
        self.launch(lambda: writer.save(targets), _saved)

    def _save_model(self) -> None:
        made_by = self._results[0].metadata["provenance"].model
        names = [name for name in results.names("Model") if results[name].fingerprint == made_by]
        self.save_model(names[-1] if names else "")


def _added(layers: channels.Layers) -> str:
    what = "the layer" if len(layers) == 1 else f"{len(layers)} channels of"
    verdict = layers[0].metadata.get(sources.VERDICT, "")
    return f"Added {what} “{channels.image_name(layers)}”.\n\n{verdict}".strip()


def _marked(layers: list[Any]) -> str:
    names = listed([f"“{layer.name}”" for layer in layers])
    return f"Added {names}." if layers else "No pixel is surely a spike."


def _combined(result: Image | list[Image]) -> str:
    name = channels.image_name(tuple(result) if isinstance(result, list) else (result,))
    return f"Added “{name}”. Now press Denoise."


def _saved(paths: list[Path]) -> str:
    return f"Saved {' and '.join(map(str, paths))}."


class Denoise(_DenoisingPanel):
    """All four stages from one button."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Learns the noise from the image itself, and adds a denoised layer."
        super().__init__(napari_viewer, about, "Denoise")
        self.preset = parts.first_preset()
        self.form.addRow("Preset", self.preset.native)
        self.go_on_button = QPushButton("Denoise all like the trial")
        self.go_on_button.setToolTip("With the trial's own model, and so with no training.")
        self.add_after(self._trying, self.go_on_button)
        self.idle_only.append(self.go_on_button)
        self._trial_model = ""
        self.go_on_button.hide()
        self.go_on_button.clicked.connect(self._go_on)
        self.run_button.clicked.connect(self.go_on_button.hide)
        self.image.picked.connect(self.go_on_button.hide)
        self._add_combining()
        self.grain, self._started = GrainChoice(), list[sources.Source]()
        self.add_after(self.headline, self.grain)
        self.idle_only.append(self.grain)
        self.grain.chosen.connect(self._settle_grain)
        self.run_button.clicked.connect(self.grain.withdraw)
        self.image.picked.connect(self.grain.withdraw)

    def _add_combining(self) -> None:
        self.combine_button, self.aligned = QPushButton("Combine"), CheckBox(text="Aligned")
        self.combine_button.setToolTip(
            "Makes one deep image of the selected layers, or of a stack's frames. Its two halves "
            "then measure its noise."
        )
        self.aligned.tooltip = "The frames lie on each other already, and need no registering."
        self._combining = parts.row(self.combine_button, self.aligned.native)
        self.form.addRow(self._combining)
        self.combine_button.clicked.connect(lambda: self.launch(self._combine, _combined))
        self.image.picked.connect(self._offer_combining)
        self.axes.textChanged.connect(self._offer_combining)
        self._offer_combining()

    def _offer_combining(self) -> None:
        images = channels.as_opened(self.image.layers)
        self._combining.setVisible(len(images) > 1 or bool(set("TQ") & set(self.axes.text())))

    def _combine(self) -> Job:
        several = len(channels.as_opened(self.image.layers)) > 1
        frames = self.image.layers if several else self.source()
        return stages.combine(self.viewer, frames, register=not self.aligned.value)

    def start(self, grain: str = "auto") -> Job:
        options = self.options() | {"preset": self.preset.value, "grain": grain}
        job = stages.denoise(self.viewer, chosen := self.sources(), **options)
        if grain == "auto":
            self._started = chosen
            job.ended.connect(self._ask_about_grain)
        return job

    def _ask_about_grain(self) -> None:
        started, self._started = self._started, []
        doubted = [source for source in started if source.findings.get(sources.IN_DOUBT)]
        if doubted and self.job is not None and self.job.state == "done":
            self.grain.offer(trial.try_grains(self.viewer, doubted[0]))

    def _settle_grain(self, grain: str) -> None:
        self.launch(partial(self.start, grain), self.outcome)

    def try_out(self) -> Job:
        return stages.try_region(self.viewer, None, self.sources()[0], **self.options())

    def _tried(self, model: str) -> str:
        self._trial_model = model
        self.go_on_button.show()
        return f"{_TRIED} It needed no training; Denoise also trains, which helps on unusual noise."

    def _go_on(self) -> None:
        def start() -> Job:
            chosen = self.viewer, self._trial_model, self.sources()
            return stages.apply(*chosen, check="warn", **self.options())

        self.go_on_button.hide()
        self.launch(start, self.outcome)

    def doing(self, job: Job) -> str:
        steps = list(STAGES)[:4]
        if job.status.stage not in steps:
            return super().doing(job)
        return f"Step {steps.index(job.status.stage) + 1} of 4. {super().doing(job)}"


class Apply(_DenoisingPanel):
    """Step 4."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Checks that the denoiser suits the image, and applies it, from the plane in view."
        super().__init__(napari_viewer, about, "Apply")
        self.model, self.device = ResultPicker("Model", "Run step 3, or load"), parts.device()
        self.load_button, self.model_notes = QPushButton("Load…"), ModelNotes(self.model)
        self.keep_dtype = CheckBox(text="Round to the image's own type")
        self.form.insertRow(0, "Denoiser", parts.row(self.model, self.load_button))
        self.form.insertRow(1, self.model_notes)
        self.form.addRow("Device", self.device.native)
        self.form.addRow(self.keep_dtype.native)
        self.load_button.clicked.connect(self.load_model)
        self.export_button = QPushButton("Export the denoiser…")
        self.export_button.setToolTip("As a BioImage.IO package, for Fiji and ilastik.")
        self.add_below(self.export_button)
        self.idle_only.append(self.export_button)
        self.export_button.clicked.connect(self._export)
        self.refit_button = QPushButton("Refit on this image")
        self.anyway_button = QPushButton("Apply anyway")
        self.refit_button.setToolTip("Learn this image's own noise, and denoise it.")
        self.anyway_button.setToolTip("The result may keep noise, or lose detail.")
        self._offer = parts.row(self.refit_button, self.anyway_button)
        self.add_after(self.problem, self._offer)
        self._offer.hide()
        self.refit_button.clicked.connect(lambda: self._accept(self._refit))
        self.anyway_button.clicked.connect(lambda: self._accept(partial(self._apply, "warn")))
        # The offer is about the image and the model that were chosen when it was made.
        self.image.picked.connect(self._withdraw_offer)
        self.model.currentTextChanged.connect(self._withdraw_offer)

    def options(self) -> dict[str, Any]:
        return super().options() | {
            "device": self.device.value,
            "keep_dtype": self.keep_dtype.value,
        }

    def start(self) -> Job:
        return self._apply("stop")

    def try_out(self) -> Job:
        model, options = self.model.currentText(), self.options()
        return stages.try_region(self.viewer, model, self.sources()[0], check="warn", **options)

    def _apply(self, check: str) -> Job:
        model = self.model.currentText()
        return stages.apply(self.viewer, model, self.sources(), check=check, **self.options())

    def _export(self) -> None:
        if not (name := self.model.currentText()):
            self.problem.say("There is no denoiser to export yet. Train or load one first.")
        elif target := dialogs.ask_to_save(self, name, ".zip", "BioImage.IO packages (*.zip)"):
            self.launch(lambda: exporting.export_model(name, *target), lambda path: _saved([path]))

    def _refit(self) -> Job:
        return stages.denoise(self.viewer, self.sources(), **self.options())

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
            self.problem.say(f"{mismatch} That image was not denoised.")
