"""Denoising images into new layers, in the background."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from napari.layers import Image

from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, result_type
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Provenance
from napari_gcbd.options import RunOptions
from napari_gcbd.plugin import blending, storage
from napari_gcbd.plugin.comparison import comparison_in
from napari_gcbd.plugin.filling import Filling, result_bytes
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.places import remove_outline
from napari_gcbd.plugin.result_layer import ResultLayers, in_view
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.sources import (
    FINDINGS,
    IN_DOUBT,
    INPUT_TYPE,
    NEIGHBOURS,
    VERDICT,
    Source,
    record_verdict,
)
from napari_gcbd.plugin.trial import remove_trials
from napari_gcbd.plugin.unchanged import unchanged
from napari_gcbd.plugin.verdicts import LayerVerdict
from napari_gcbd.progress import Monitor, Update

if TYPE_CHECKING:
    from napari_gcbd.checks.verdict import Verdict
    from napari_gcbd.model.model import Model
    from napari_gcbd.model.plan import Plan
    from napari_gcbd.pipeline import Group, Pipeline


class Run:
    """Without a model, one is fitted, and a preview stands in meanwhile.

    The job's result is the new layer, or a list where there are several.
    """

    def __init__(
        self,
        viewer: Any,
        sources: Sequence[Source],
        choices: dict[str, Any],
        get_model: Callable[[], "Model"] | None = None,
        *,
        out: Any = None,
    ) -> None:
        self.viewer, self.sources, self._get_model = viewer, sources, get_model
        self._out = out
        self._options = RunOptions(**choices)
        storage.folder_for(sum(map(self._bytes, sources)) if out is None else 0)  # before training
        remove_trials(viewer)
        remove_outline(viewer)
        comparison_in(viewer).make_way([layer for source in sources for layer in source.layers])
        self._focus: dict[str, tuple[int, ...]] = {}
        self._shown: dict[str, ResultLayers] = {}
        self._layers: list[Image] = []
        self._models: list[Model] = []
        self._in_doubt: dict[Group, bool] = {}
        self._follow()

    def start(self) -> Job:
        job = Job(self._work, self._result)
        job.changed.connect(self._follow)
        return job

    def _bytes(self, source: Source) -> int:
        dtype = result_type(source.planes.dtype, self._options.keep_dtype)
        return result_bytes(source.planes, dtype, source.levels > 1)

    def _follow(self) -> None:
        """The slider may move while the model trains."""
        self._focus = {source.name: in_view(self.viewer, source) for source in self.sources}

    def _work(self, job: Job) -> None:
        from napari_gcbd.pipeline import Pipeline

        options = replace(self._options, **job.hooks)
        if self._out is None:  # the slider needs the whole result, and blends it
            options = replace(options, strength=1.0)
        pipeline = Pipeline(options, self._get_model() if self._get_model else None)
        planes = [source.planes for source in self.sources]
        announce(planes, options.monitor("blocks"), fitting=pipeline.model is None)
        for source in self.sources:
            pipeline.add(source.planes, source.name)
        for source in self.sources:
            if pipeline.model is None:
                self._preview(source, options, job)
            with unchanged(source, job.stopping):
                provenance = self._denoise(source, pipeline, job)
            job.post(partial(self._finish, source, provenance))
            if options.verdict:  # the layer is finished, and stays if this is cancelled
                job.report(Update("report"))
                result = self._shown[source.name].filling
                verdict = result.plan.verdict(result.levels[0])
                job.post(partial(self._record, source, verdict))

    def _preview(self, source: Source, options: RunOptions, job: Job) -> None:
        if rough := _rough_plan(source.planes, options):
            preview = Filling(rough, source, self._focus[source.name])
            for _ in preview.preview(options.monitor("apply")):
                self._show(source, preview, job)

    def _denoise(self, source: Source, pipeline: "Pipeline", job: Job) -> Provenance:
        if (group := pipeline.group_of(source.planes)).model is None:
            self._in_doubt[group] = pipeline.blocks_for(source.planes).in_doubt
        if self._in_doubt.get(group):
            source.findings[IN_DOUBT] = True
        model = pipeline.model_for(source.planes)
        if pipeline.model is None and model not in self._models:
            self._models.append(model)
            job.post_and_wait(lambda: results.add(f"{source.name} denoiser", model))
        plan = pipeline.plan(source.planes)
        if plan.borrowing.sentence:
            source.findings[NEIGHBOURS] = plan.borrowing.sentence
        if source.name in self._shown:
            (result := self._shown[source.name].filling).follow(plan)
        else:
            result = Filling(plan, source, self._focus[source.name], self._out)
            self._show(source, result, job)
        blending.prepare(result.levels[0].size)
        monitor = Monitor("apply", total=len(plan.grid), **job.hooks)
        monitor.note(f"The result is {plan.dtype}, in the image's units.")
        if result.on_disk:
            monitor.note("It is too large for memory, and is in a scratch file until you save it.")
        result.run(monitor)
        made = Provenance.of(model, plan.borrowing.letter, plan.options.strength)
        return made.chosen(plan.options.grain, plan.options.spikes)

    def _show(self, source: Source, result: Filling, job: Job) -> None:
        def add_layers() -> None:
            self._shown[source.name] = ResultLayers(self.viewer, source, result, job)

        if source.name not in self._shown:
            job.post_and_wait(add_layers)

    def _finish(self, source: Source, provenance: Provenance) -> None:
        made = {"provenance": provenance, INPUT_TYPE: result_type(source.planes.dtype, True)}
        layers = self._shown[source.name].finish(made | source.findings)
        self._layers += layers
        if self._out is None:
            comparison = comparison_in(self.viewer)
            comparison.add(layers, source.layers)
            comparison.set_strength(self._options.strength)

    def _record(self, source: Source, verdict: "Verdict") -> None:
        shown = LayerVerdict.of(verdict, line := str(verdict), source)
        for layer in self._shown[source.name].layers:
            layer.metadata.update({VERDICT: line, FINDINGS: shown})
            record_verdict(layer, blended=self._out is None)

    def _result(self, _: None) -> Image | list[Image]:
        return self._layers[0] if len(self._layers) == 1 else self._layers


def _rough_plan(planes: Planes, options: RunOptions) -> "Plan | None":
    """None if a preview's small sample will not do. The fit may do better, or will say why not."""
    from napari_gcbd.previewing import AS_IT_IS, untrained_model

    try:
        model = untrained_model(planes, Monitor("blocks", stop=options.stop), options.grain)
    except GCBDError:
        return None
    return model.plan_for(planes, replace(options, progress=lambda _: None, **AS_IT_IS))
