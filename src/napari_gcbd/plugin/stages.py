"""Each stage as a background job: checked now, run by the core, and put in the viewer.

The core's names are looked up inside the workers, which is where torch gets imported.
"""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari_gcbd as gcbd
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, paired_with_axes, result_type
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Provenance
from napari_gcbd.options import RunOptions
from napari_gcbd.plugin import interpreter, reporting, storage
from napari_gcbd.plugin.block_layers import BlockLayers, Marks
from napari_gcbd.plugin.filling import TILE, Filling, result_bytes
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.result_layer import ResultLayer, in_view
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.sources import NEIGHBOURS, VERDICT, Source
from napari_gcbd.plugin.unchanged import unchanged
from napari_gcbd.progress import Monitor, Update

Axes = str | Sequence[str | None] | None
_WANTED = {
    "Blocks": "There are no blocks yet. Run step 1, Extract blocks.",
    "NoiseModel": "There is no noise model yet. Run step 2, Train noise model.",
    "Model": "There is no denoiser yet. Run step 3, Train denoiser, or load a model file.",
}


def extract_blocks(viewer: Any, images: Any, axes: Axes = None, **options: Any) -> Job:
    sources = _sources(images, axes)

    def work(job: Job) -> Marks:
        job.report(Update("blocks"))
        return Marks.of(gcbd.extract_blocks(_planes(sources), **options, **job.hooks), sources)

    return _torch_job(work, lambda marks: _show_blocks(BlockLayers(viewer, sources, marks)))


def _show_blocks(layers: BlockLayers) -> str:
    name = results.add(layers.points[0].name, layers)

    def forget_once_removed() -> None:
        if not layers.in_viewer:
            layers.viewer.layers.events.removed.disconnect(forget_once_removed)
            if name in results and results.entry(name) is layers:
                del results[name]

    layers.viewer.layers.events.removed.connect(forget_once_removed)
    return name


def train_noise_model(blocks: Any, kind: str = "gan", **options: Any) -> Job:
    get_blocks, stem = _earlier(blocks, "Blocks")

    def work(job: Job) -> Any:
        edited = get_blocks()
        job.report(Update("noise", note=f"Learning from {len(edited)} blocks."))
        noise = gcbd.train_noise_model(edited, kind, **options, **job.hooks)
        job.report(Update("noise", preview=noise.preview()))
        return noise

    return _torch_job(work, lambda noise: results.add(f"{stem} noise", noise))


def train_denoiser(noise: Any, clean: Any = None, clean_axes: Axes = None, **options: Any) -> Job:
    get_noise, stem = _earlier(noise, "NoiseModel")
    none_given = clean is None or (isinstance(clean, list) and not clean)
    planes = _planes([] if none_given else _sources(clean, clean_axes))

    def work(job: Job) -> Any:
        return gcbd.train_denoiser(get_noise(), planes, **options, **job.hooks)

    return _torch_job(work, lambda model: results.add(f"{stem} denoiser", model))


def fit(images: Any, axes: Axes = None, **options: Any) -> Job:
    sources = _sources(images, axes)
    return _torch_job(
        lambda job: gcbd.fit(_planes(sources), **options, **job.hooks),
        lambda model: results.add(f"{sources[0].name} denoiser", model),
    )


def apply(viewer: Any, model: Any, image: Any, axes: str | None = None, **options: Any) -> Job:
    get_model, _ = _earlier(model, "Model")
    source = Source.of(image, axes, options.pop("variance", None))
    return _fill(viewer, source, options, get_model)


def denoise(viewer: Any, image: Any, axes: str | None = None, **options: Any) -> Job:
    return _fill(viewer, Source.of(image, axes, options.pop("variance", None)), options, None)


def report(model: Any, image: Any, axes: str | None = None, **options: Any) -> Job:
    get_model, _ = _earlier(model, "Model")
    reporting.check_is_noisy(source := Source.of(image, axes, options.pop("variance", None)))

    def work(job: Job) -> Any:
        with unchanged(source, job.stopping):
            found = reporting.run_report(get_model(), source, job, **options)
        _ = found.figures  # made here, and not on the viewer's thread
        return found

    return _torch_job(work, lambda found: found)


def _fill(viewer: Any, source: Source, choices: dict, get_model: Callable[[], Any] | None) -> Job:
    """Without a model, one is fitted, and a preview stands in meanwhile."""
    planes, chosen = source.planes, replace(RunOptions(tile=TILE), **choices)
    dtype = result_type(planes.dtype, chosen.keep_dtype)
    storage.folder_for(result_bytes(planes, dtype, source.levels > 1))  # refused before training
    focus = [in_view(viewer, source.layer)]
    shown: list[ResultLayer] = []

    def show(filling: Filling, job: Job) -> None:
        if not shown:
            job.post_and_wait(lambda: shown.append(ResultLayer(viewer, source, filling, job)))

    def work(job: Job) -> Any:
        from napari_gcbd.pipeline import Pipeline

        options = replace(chosen, **job.hooks)
        pipeline = Pipeline(options, get_model and get_model())
        announce([planes], options.monitor("blocks"), fitting=get_model is None)
        pipeline.add(planes, source.name)
        if get_model is None and (rough := _rough_plan(planes, options)):
            filling = Filling(rough, source.levels, focus[0])
            for _ in filling.preview(options.monitor("apply")):
                show(filling, job)
        with unchanged(source, job.stopping):
            model = pipeline.model_for(planes)
            if get_model is None:
                job.post_and_wait(lambda: results.add(f"{source.name} denoiser", model))
            return apply_plan(model, pipeline.plan(planes), job)

    def apply_plan(model: Any, plan: Any, job: Job) -> Provenance:
        if get_model is None:  # checking after the tiles would let Cancel drop a finished layer
            source.metadata[VERDICT] = reporting.verdict_on(model, plan, source, job)
        if plan.borrowing.sentence:
            source.metadata[NEIGHBOURS] = plan.borrowing.sentence
        filling = shown[0].filling if shown else Filling(plan, source.levels, focus[0])
        filling.follow(plan)
        show(filling, job)
        monitor = Monitor("apply", total=len(plan.grid), **job.hooks)
        monitor.note(_describe(filling))
        filling.run(monitor)
        return Provenance.of(model, plan.borrowing.letter)

    def follow() -> None:  # the slider may move while the model trains
        focus[0] = in_view(viewer, source.layer)

    job = _torch_job(work, lambda provenance: shown[0].finish(provenance))
    job.changed.connect(follow)
    return job


def _rough_plan(planes: Planes, options: RunOptions) -> Any:
    """None if a preview's small sample will not do. The fit may do better, or will say why not."""
    from napari_gcbd.previewing import AS_IT_IS, untrained_model

    try:
        model = untrained_model(planes, Monitor("blocks", stop=options.stop))
    except GCBDError:
        return None
    return model.plan_for(planes, replace(options, progress=lambda _: None, **AS_IT_IS))


def _describe(filling: Filling) -> str:
    kept = " It is too large for memory, and is kept in a scratch file until you save it."
    return f"The result is {filling.plan.dtype}, in the image's units.{kept * filling.on_disk}"


def load_model(path: str | Path) -> Job:
    return _torch_job(lambda _: gcbd.load(path), lambda model: results.add(Path(path).stem, model))


def save_model(model: Any, path: str | Path, overwrite: bool) -> Job:
    get_model, _ = _earlier(model, "Model")
    return Job(lambda _: get_model().save(path, overwrite=overwrite), lambda _: path, writes=True)


def _torch_job(work: Callable[[Job], Any], finish: Callable[[Any], Any]) -> Job:
    def load_and_work(job: Job) -> Any:
        if "torch" not in sys.modules:
            # Drawing the progress bar for the first time may need the loader, which torch holds.
            job.post_and_wait(lambda: None)
        interpreter.load_torch()
        return work(job)

    return Job(load_and_work, finish)


def _sources(images: Any, axes: Axes) -> list[Source]:
    if isinstance(images, list | tuple) and not images:
        raise GCBDError("No image layer is ticked. Open an image, and tick it.")
    layers = paired_with_axes(images, axes, "layers")
    return [Source.of(*layer) for layer in layers]


def _planes(sources: Sequence[Source]) -> list[Planes]:
    return [source.planes for source in sources]


def _earlier(result: Any, kind: str) -> tuple[Callable[[], Any], str]:
    """An earlier stage's result, given itself or by name, and the stem of the next one's name."""
    if type(result).__name__ == kind:
        return lambda: result, "console"
    if result in (names := results.names(kind)):
        return results.snapshot(result), re.sub(r" (blocks|noise)( \[\d+\])*$", "", result)
    raise GCBDError(f"{result!r} is not one of {names}." if names else _WANTED[kind])
