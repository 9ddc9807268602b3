"""Each stage as a background job: checked now, run by the core, and put in the viewer.

The core's names are looked up inside the workers, which is where torch gets imported.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari.layers import Image
from numpy.typing import NDArray

import napari_gcbd as gcbd
from napari_gcbd.arrays.planes import Planes, each_variance, paired_with_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin import channels, combining, trial
from napari_gcbd.plugin.block_layers import BlockLayers, Marks
from napari_gcbd.plugin.jobs import Job, prepare_overlays
from napari_gcbd.plugin.results import free_name, results
from napari_gcbd.plugin.running import Run
from napari_gcbd.plugin.sources import Source, bare, is_result
from napari_gcbd.plugin.unchanged import unchanged
from napari_gcbd.progress import Update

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
        prepare_overlays()
        return Marks.of(gcbd.extract_blocks(_planes(sources), **options, **job.hooks), sources)

    return Job(work, lambda marks: _show_blocks(BlockLayers(viewer, marks)))


def _show_blocks(layers: BlockLayers) -> str:
    name = results.add(layers.name, layers)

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

    return Job(work, lambda noise: results.add(f"{stem} noise", noise))


def train_denoiser(noise: Any, clean: Any = None, clean_axes: Axes = None, **options: Any) -> Job:
    get_noise, stem = _earlier(noise, "NoiseModel")
    none_given = clean is None or (isinstance(clean, list) and not clean)
    planes = _planes([] if none_given else _sources(clean, clean_axes))

    def work(job: Job) -> Any:
        return gcbd.train_denoiser(get_noise(), planes, **options, **job.hooks)

    return Job(work, lambda model: results.add(f"{stem} denoiser", model))


def fit(images: Any, axes: Axes = None, **options: Any) -> Job:
    sources = _sources(images, axes)
    return Job(
        lambda job: gcbd.fit(_planes(sources), **options, **job.hooks),
        lambda model: results.add(f"{sources[0].name} denoiser", model),
    )


def apply(
    viewer: Any,
    model: Any,
    image: Any,
    axes: Axes = None,
    *,
    variance: Any = None,
    out: Any = None,
    **options: Any,
) -> Job:
    get_model, _ = _earlier(model, "Model")
    sources = _sources(image, axes, variance)
    if out is not None and (len(sources) > 1 or sources[0].channel_axis is not None):
        raise GCBDError("`out` takes the result of one layer. Pass one, or leave `out` out.")
    return Run(viewer, sources, options, get_model, out=out).start()


def denoise(
    viewer: Any, image: Any, axes: Axes = None, *, variance: Any = None, **options: Any
) -> Job:
    return Run(viewer, _sources(image, axes, variance), options).start()


def combine(viewer: Any, frames: Any, axes: Axes = None, *, register: bool = True) -> Job:
    return combining.combine(viewer, _sources(frames, axes), register)


def find_spikes(viewer: Any, image: Any) -> Job:
    """The job's result is a Labels layer of them for each of the image's layers that has any."""
    source = Source.of(image)

    def work(_: Job) -> list[tuple[Image, NDArray]]:
        prepare_overlays()
        masks = source.parts(gcbd.find_spikes(source.planes))
        each = zip(source.layers, masks, strict=True)
        return [(own, mask.any(-1) if own.rgb else mask) for own, mask in each if mask.any()]

    def show(masks: list[tuple[Image, NDArray]]) -> list[Any]:
        return [
            viewer.add_labels(mask.view("uint8"), name=f"{own.name} spikes", **source.geometry)
            for own, mask in masks
        ]

    return Job(work, show)


def try_region(viewer: Any, model: Any, image: Any, **options: Any) -> Job:
    get_model = None if model is None else _earlier(model, "Model")[0]
    return trial.try_region(viewer, Source.of(image), get_model, **options)


def report(model: Any, image: Any, axes: str | None = None, **options: Any) -> Job:
    get_model, _ = _earlier(model, "Model")
    source = Source.of(image, axes, options.pop("variance", None))
    if is_result(source.layer):
        raise GCBDError(f"Layer {source.name!r} was made by GCBD. Choose the noisy image.")
    options.setdefault("name", source.name)

    def work(job: Job) -> Any:
        job.report(Update("report"))
        with unchanged(source, job.stopping):
            found = gcbd.report(get_model(), source.planes, **options, **job.hooks)
        _ = found.figures  # made here, and not on the viewer's thread
        return found

    return Job(work, lambda found: found)


def load_model(path: Path) -> Job:
    def finish(model: Any) -> str:
        results.files[name := results.add(path.stem, model)] = path
        return name

    return Job(lambda _: gcbd.load(path), finish)


def _sources(images: Any, axes: Axes, variance: Any = None) -> list[Source]:
    """Layers that are the channels of one file are one image, unless each has its own options."""
    if not isinstance(images, list | tuple):
        return [Source.of(images, paired_with_axes(images, axes, "layers")[0][1], variance)]
    if not images:
        raise GCBDError("No image layer is ticked. Open an image, and tick it.")
    images = list(map(bare, images))
    apart = isinstance(axes, list | tuple) or isinstance(variance, list | tuple)
    if not apart and all(isinstance(image, Image) for image in images):
        images = channels.as_opened(images)
    names = [f"image {number}" for number in range(len(images))]  # a tuple would pass for pixels
    each = zip(images, paired_with_axes(names, axes), each_variance(names, variance), strict=True)
    return _named_apart(Source.of(image, its_axes, given) for image, (_, its_axes), given in each)


def _named_apart(sources: Iterable[Source]) -> list[Source]:
    """napari keeps layers' names apart, but not those of the images that they are channels of."""
    named: dict[str, Source] = {}
    for source in sources:
        name = free_name(source.name, named)
        named[name] = replace(source, name=name)
    return list(named.values())


def _planes(sources: Sequence[Source]) -> list[Planes]:
    return [source.planes for source in sources]


def _earlier(result: Any, kind: str) -> tuple[Callable[[], Any], str]:
    """An earlier stage's result, given itself or by name, and the stem of the next one's name."""
    if type(result).__name__ == kind:
        return lambda: result, "console"
    if result in (names := results.names(kind)):
        return results.snapshot(result), re.sub(r" (blocks|noise)( \[\d+\])*$", "", result)
    if not names:
        raise GCBDError(_WANTED[kind])
    raise GCBDError(
        f"There is no {result!r} for this step. Choose {' or '.join(map(repr, names))}."
    )
