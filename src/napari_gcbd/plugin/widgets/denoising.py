"""The two docks that make denoised layers: all in one, and step 4."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Image
from qtpy.QtWidgets import QCheckBox

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.plugin import channels, exporting, sources, stages, trial, writer
from napari_gcbd.plugin.comparison import FLIP_KEY, RESULT
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.places import show_place
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.shapes import drawn_shape
from napari_gcbd.plugin.status import STAGES
from napari_gcbd.plugin.widgets import dialogs, parts
from napari_gcbd.plugin.widgets.compare import Compare
from napari_gcbd.plugin.widgets.findings import VerdictView
from napari_gcbd.plugin.widgets.grain import GrainChoice
from napari_gcbd.plugin.widgets.image_panel import ImagePanel
from napari_gcbd.plugin.widgets.panel import saved
from napari_gcbd.plugin.widgets.parts import button

_ROUGH = "The new layer is only a preview, made without training. The result will replace it."
_TRIED = f"Part of the image now shows a trial. Press {FLIP_KEY} to flip between it and the input."


class _DenoisingPanel(ImagePanel):
    """Offers a trial first, and afterwards to compare and to save."""

    def __init__(self, viewer: Any, about: str, action: str) -> None:
        super().__init__(viewer, about, action)
        self.add_image_fields()
        marking = "Marks them in a Labels layer."
        self.spikes_button = self.job_button("Show", self._find_spikes, _marked, marking)
        self.spikes = self.add_choice("spikes", self.spikes_button)
        trying = "Denoises the middle of the view at once. Or draw a region in a Shapes layer."
        self.try_button = self.job_button("", self.try_out, self._tried, trying)
        self.verdict = VerdictView(self._show_me, self._run_again)
        self.compare, self._results = Compare(self.viewer), list[Image]()
        self._add_saving()
        self.add_after(self.run_button, self.try_button)
        self.add_after(self.headline, self.verdict, self.compare, self._saving)
        self.idle_only += [self.try_button, self.verdict, self.compare, self._saving]
        self.viewer.layers.events.removed.connect(self._on_removed)
        self.viewer.layers.selection.events.active.connect(self._watch_shapes)
        self.compare.comparison.changed.connect(self._follow_comparison)
        self.compare.movie.plotted.connect(self._scroll_to_trace)
        self._watch_shapes()
        self._follow_comparison()

    def _add_saving(self) -> None:
        self.save_button = button("Save result…", self._save)
        self.save_model_button = button("Save model…", self._save_model)
        self.beside_button = self.job_button(
            "Save beside the input", self._save_beside, _saved, "Under a new name."
        )
        self.rounded = QCheckBox()
        self.rounded.setToolTip("The input's own type, rounded and clipped.")
        self._saving = parts.column(
            parts.row(self.beside_button, self.rounded),
            parts.row(self.save_button, self.save_model_button, wide=None),
        )

    def try_out(self) -> Job:
        raise NotImplementedError

    def start_with(self, **setting: Any) -> Job:
        """As the main button does, but for these arguments of `denoise`."""
        raise NotImplementedError

    def start(self) -> Job:
        return self.start_with()

    def options(self) -> dict[str, Any]:
        """A strength that was chosen on a trial holds for the whole."""
        comparison = self.compare.comparison
        on_trial = any(trial.TRIAL in result.metadata for result, _ in comparison.pairs)
        return super().options() | {"strength": comparison.strength if on_trial else 1}

    def doing(self, job: Job) -> str:
        return f"{job.status}\n\n{_ROUGH}" if job.status.rough else str(job.status)

    def outcome(self, result: Image | list[Image]) -> str:
        self._offer_to_save(result if isinstance(result, list) else [result])
        self._show_verdict()
        images = channels.as_opened(self._results)
        return "\n".join(_added(layers, judged=len(images) > 1) for layers in images)

    def _show_verdict(self) -> None:
        """That of the result which is being compared. Another is chosen by selecting it."""
        layers = self._judged
        name = channels.image_name(layers) if 0 < len(layers) < len(self._results) else ""
        if self.compare.comparison.strength != 1:
            name = f"{name}, at full strength" if name else "At full strength"
        verdict = layers[0].metadata.get(sources.FINDINGS) if layers else None
        self.verdict.show_verdict(verdict, name)

    @property
    def _judged(self) -> channels.Layers:
        compared = tuple(result for result, _ in self.compare.comparison.pairs)
        return compared or next(iter(channels.as_opened(self._results)), ())

    def _show_me(self, box: Box) -> None:
        self.compare.comparison.show(RESULT)
        show_place(self.viewer, self._judged[0], self._judged[0].metadata["axes"], box)

    def _run_again(self, setting: Mapping[str, Any]) -> None:
        def start() -> Job:
            noisy = tuple(map(self.compare.comparison.source_of, self._judged))
            if None in noisy:
                raise GCBDError("This result's input has been closed. Open it, and denoise it.")
            if set(noisy) != set(self.image.layers):
                self.image.pick(noisy)
            made = self._judged[0].metadata["provenance"]
            for name, value in {"grain": made.grain, "spikes": made.spikes, **setting}.items():
                if name in self.choices:
                    self.choices[name].value = value
            return self.start_with(**setting)

        if "strength" in setting and self.compare.comparison.pairs:
            self.compare.slider.setValue(round(100 * setting["strength"]))
        else:
            self.launch(start, self.outcome)

    def _scroll_to_trace(self) -> None:
        self.scroll_to(self.compare.movie)

    def _find_spikes(self) -> Job:
        return stages.find_spikes(self.viewer, self.sources()[0])

    def _tried(self, _: str) -> str:
        return _TRIED

    def _watch_shapes(self) -> None:
        if (active := self.viewer.layers.selection.active) is not None:
            active.events.data.connect(self._name_region)
        self._name_region()

    def _name_region(self) -> None:
        drawn = drawn_shape(self.viewer.layers.selection.active) is not None
        self.try_button.setText("Try on the shape" if drawn else "Try on this view")

    def _follow_comparison(self) -> None:
        """What is saved is what the slider is about."""
        shown = [result for result, _ in self.compare.comparison.pairs]
        is_other = shown and shown[0] not in self._results and trial.TRIAL not in shown[0].metadata
        self._offer_to_save(shown if is_other else self._results)
        self._show_verdict()

    def _offer_to_save(self, layers: list[Image]) -> None:
        self._results = list(layers)
        self._saving.setVisible(bool(layers))
        files = [writer.source_file(layer.metadata) for layer in layers]
        self.beside_button.setVisible(all(files))
        types = {own.metadata.get(sources.INPUT_TYPE, own.dtype) for own in layers}
        self.rounded.setText("Keep types" if len(types) != 1 else f"Save as {next(iter(types))}")
        self.rounded.setVisible(types != {layer.dtype for layer in layers})

    def _on_removed(self, event: Any) -> None:
        self._offer_to_save([layer for layer in self._results if layer is not event.value])
        self._show_verdict()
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
        self.launch(lambda: writer.save(targets, self.rounded.isChecked()), _saved)

    def _save_beside(self) -> Job:
        targets = [(own, writer.beside_source(own), False) for own in writer.by_file(self._results)]
        return writer.save(targets, self.rounded.isChecked())

    def _save_model(self) -> None:
        made_by = self._results[0].metadata["provenance"].model
        names = [name for name in results.names("Model") if results[name].fingerprint == made_by]
        self.save_model(names[-1] if names else "")


def _added(layers: channels.Layers, judged: bool) -> str:
    """Of several results, each has its verdict's headline."""
    what = "the layer" if len(layers) == 1 else f"{len(layers)} channels of"
    verdict = layers[0].metadata.get(sources.FINDINGS) if judged else None
    added = f"Added {what} “{channels.image_name(layers)}”."
    return f"{added} {verdict.headline}" if verdict else added


def _marked(layers: list[Any]) -> str:
    names = listed([f"“{layer.name}”" for layer in layers])
    return f"Added {names}." if layers else "No pixel is surely a spike."


def _combined(result: Image | list[Image]) -> str:
    name = channels.image_name(tuple(result) if isinstance(result, list) else (result,))
    return f"Added “{name}”. Now press Denoise."


def _saved(paths: list[Path]) -> str:
    return saved(*paths)


class Denoise(_DenoisingPanel):
    """All four stages from one button."""

    def __init__(self, napari_viewer: Any) -> None:
        about = "Learns the noise from the image itself, and adds a denoised layer."
        super().__init__(napari_viewer, about, "Denoise")
        self.grain = self.add_choice("grain")
        self.add_choice("preset")
        self._add_combining()
        untrained = "With the trial's own model, and so with no training."
        self.go_on_button = self.job_button(
            "Denoise all like the trial", self._go_on, self.outcome, untrained
        )
        self.previews, self._started, self._trial_model = GrainChoice(), list[sources.Source](), ""
        self.add_after(self.try_button, self.go_on_button)
        self.add_after(self.verdict, self.previews)
        self.idle_only += [self.go_on_button, self.previews]
        self.previews.chosen.connect(self._settle_grain)
        self.image.picked.connect(self._start_afresh)
        self._start_afresh()

    def _start_afresh(self) -> None:
        """What was noise in one image may be specimen in the next."""
        self.grain.value = "auto"
        self.previews.withdraw()
        self.go_on_button.hide()

    def _add_combining(self) -> None:
        tooltip = "Makes one deep image of the selected layers, or of a stack's frames."
        self.combine_button = self.job_button("Combine", self._combine, _combined, tooltip)
        self.aligned = CheckBox(text="Aligned")
        self.aligned.tooltip = "The frames lie on each other already, and need no registering."
        self._combining = parts.row(self.combine_button, self.aligned.native)
        self.form.addRow(self._combining)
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

    def start_with(self, **setting: Any) -> Job:
        self.previews.withdraw()
        self.go_on_button.hide()
        job = stages.denoise(self.viewer, chosen := self.sources(), **self.options() | setting)
        self._started = chosen
        job.ended.connect(self._ask_about_grain)
        return job

    def _ask_about_grain(self) -> None:
        started, self._started = self._started, []
        doubted = [source for source in started if source.findings.get(sources.IN_DOUBT)]
        if doubted and self.job is not None and self.job.state == "done":
            self.previews.offer(trial.try_grains(self.viewer, doubted[0]))

    def _settle_grain(self, grain: str) -> None:
        self.grain.value = grain
        self.launch(self.start, self.outcome)

    def try_out(self) -> Job:
        return stages.try_region(self.viewer, None, self.sources()[0], **self.options())

    def _tried(self, model: str) -> str:
        self._trial_model = model
        self.go_on_button.show()
        return f"{_TRIED} It needed no training; Denoise also trains, which helps on unusual noise."

    def _go_on(self) -> Job:
        self.go_on_button.hide()
        options: dict[str, Any] = self.options() | {"preset": trial.UNTRAINED, "check": "warn"}
        return stages.apply(self.viewer, self._trial_model, self.sources(), **options)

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
        self.add_models("Run step 3, or load")
        self.add_choice("keep_dtype")
        self.add_choice("device")
        self.export_button = button(
            "Export the denoiser…", self._export, "As a BioImage.IO package, for Fiji and ilastik."
        )
        self.add_below(self.export_button)
        self.idle_only.append(self.export_button)
        refit, anyway = "Learn this image's own noise.", "It may keep noise, or lose detail."
        self.refit_button = self.job_button("Refit on this image", self._refit, self.outcome, refit)
        self.anyway_button = self.job_button(
            "Apply anyway", partial(self._apply, "warn"), self.outcome, anyway
        )
        self._offer = parts.row(self.refit_button, self.anyway_button)
        self.add_after(self.problem, self._offer)
        self._offer.hide()
        # The offer is about the image and the model that were chosen when it was made.
        self.image.picked.connect(self._withdraw_offer)
        self.model.currentTextChanged.connect(self._withdraw_offer)

    def start_with(self, **setting: Any) -> Job:
        """A model has its grain and its preset, so another of either needs a new one."""
        if {"grain", "preset"} & set(setting):
            return self._refit(**setting)
        return self._apply("warn" if setting else "stop", **setting)

    def try_out(self) -> Job:
        model, options = self.model.currentText(), self.options()
        return stages.try_region(self.viewer, model, self.sources()[0], check="warn", **options)

    def _apply(self, check: str, **setting: Any) -> Job:
        model, options = self.model.currentText(), self.options() | setting
        return stages.apply(self.viewer, model, self.sources(), check=check, **options)

    def _export(self) -> None:
        if not (name := self.model.currentText()):
            self.problem.say("There is no denoiser to export yet. Train or load one first.")
        elif target := dialogs.ask_to_save(self, name, ".zip", "BioImage.IO packages (*.zip)"):
            self.launch(lambda: exporting.export_model(name, *target), saved)

    def _refit(self, **setting: Any) -> Job:
        return stages.denoise(self.viewer, self.sources(), **self.options() | setting)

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
