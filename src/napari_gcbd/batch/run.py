"""The three commands on files. Each checks what it can first, and gives the inputs that failed."""

import math
import os
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_gcbd import pipeline
from napari_gcbd.arrays.planes import Planes, result_type
from napari_gcbd.batch import naming, spike_mask
from napari_gcbd.batch.cluster import Cluster, connected
from napari_gcbd.batch.combined import check_switches, combine, gather
from napari_gcbd.batch.denoised import Denoised, about
from napari_gcbd.batch.finished import Record, forget_old_records
from napari_gcbd.batch.fitting import Fitter
from napari_gcbd.batch.inputs import Batch, Item, items_of
from napari_gcbd.batch.options import BatchOptions, FileUpdate
from napari_gcbd.batch.reporting import summary_of
from napari_gcbd.batch.saving import room_for_model, save_or_rescue
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.verdict import Verdict
from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.files import formats
from napari_gcbd.files.atomic import check_writable, only_if
from napari_gcbd.files.claims import claimed
from napari_gcbd.files.image import Image, Provenance
from napari_gcbd.files.paths import Sources
from napari_gcbd.files.watch import Watch
from napari_gcbd.learning.devices import choose_device, describe
from napari_gcbd.model.matching.groups import groups_by_noise, surveys
from napari_gcbd.model.model import Model, load
from napari_gcbd.presets import settings_to_borrow
from napari_gcbd.stages.blocks import check_same_channels

_SMALL = 2**23  # values, which take 32 MB. Past that, denoising the tested boxes twice adds a tenth


class Task(NamedTuple):
    """An output that is yet to be written."""

    item: Item
    watch: Watch
    record: Record


def denoise_files(sources: Sequence[Path], out: str, options: BatchOptions) -> list[Path]:
    """Fit and apply. Inputs with one kind of noise share a model."""
    _check_training(options)
    fitter, tasks = prepared(sources, out, options)
    return _write_all(tasks, fitter, None)


def apply_files(
    model: Model | Path, sources: Sequence[Path], out: str, options: BatchOptions
) -> list[Path]:
    """Denoise with a model, or with one in a file."""
    its_file = [] if isinstance(model, Model) else [model]
    model = model if isinstance(model, Model) else load(model)
    if options.scheduler is None:
        options.say(
            f"Applying model {model.fingerprint} on {describe(choose_device(options.device))}."
        )
    if model.notes:
        options.say(f"The model's notes: {' '.join(model.notes.split())}")
    fitter, tasks = prepared(sources, out, options, model, *its_file)
    with connected(options.scheduler if tasks else None, options.say) as cluster:
        return _write_all(tasks, fitter, cluster)


def fit_files(sources: Sequence[Path], out: Path, options: BatchOptions, notes: str = "") -> None:
    """Fit one model on all the inputs, and save it. A bad input stops it before it trains."""
    _check_training(options)
    if out.suffix.lower() != ".gcbd":
        raise GCBDError(f"A model's name ends in .gcbd. Try {out}.gcbd.")
    Sources(sources).check(out)
    check_writable(out, options.overwrite)
    batch = Batch(sources, options)
    if batch.failed:
        raise GCBDError("No model was fitted. Mend the inputs named above, or leave them out.")
    images = [image for item in batch.items for image in item.images]
    files = [file for item in batch.items for file in item.files]
    Sources(files).check(out)
    watch = Watch(files)
    with claimed(out):
        with room_for_model(out, images):
            model = _fit_on_all(images, options).with_notes(notes)
        save_or_rescue(model, out, options.overwrite, watch)
    options.say(f"Wrote {out} (model {model.fingerprint}).")


def _fit_on_all(images: Sequence[Image], options: BatchOptions) -> Model:
    if len(images) > 1:
        options.say(f"Fitting one model on {len(images)} images, as one kind of noise.")
        _warn_if_mixed(images, options)
    return pipeline.fit(list(images), **options.training)


def _warn_if_mixed(images: Sequence[Image], options: BatchOptions) -> None:
    """`gcbd fit` makes one model, whatever it is given."""
    planes, monitor = [Planes(image).sites for image in images], options.monitor("files")
    check_same_channels(planes)
    found = surveys(planes, planes, options.grain, monitor)
    alike = groups_by_noise(planes, found, options.grain, monitor)[0].fitted
    if others := [image.name for index, image in enumerate(images) if index not in alike]:
        monitor.note(
            f"The noise of {listed(others)} is not that of {images[alike[0]].name}. "
            "A model of the mixture may suit neither: fit on each kind alone."
        )


def _check_training(options: BatchOptions) -> None:
    settings_to_borrow(options.preset, options.neighbours)
    choose_device(options.device)


def prepared(
    sources: Sequence[Path],
    out: str,
    options: BatchOptions,
    model: Model | None = None,
    *other_inputs: Path,
) -> tuple[Fitter, dict[Item, Task]]:
    """The inputs that can be read, and a task for each whose output can and must be written."""
    check_switches(options)
    outputs = 1 if options.combine else len(items_of(sources, options))
    if options.spike_mask and outputs > 1:
        raise GCBDError(f"--spike-mask names one file, but there are {outputs} inputs. Give one.")
    single, batch = naming.single_output(out, outputs, options), Batch(sources, options)
    combinations = gather(batch) if options.combine else []
    for item in batch.items:
        item.output = single or Path(out, naming.output_name(item, options))
    naming.check_distinct(batch.items)
    named = [source for source in sources if formats.suffix_of(source)]  # not `out`, caught by *
    protected = Sources(
        [*named, *other_inputs, *(file for item in batch.items for file in item.files)]
    )

    forget_old_records()
    tasks = {}

    def check_output(item: Item) -> None:
        protected.check(item.output)
        record = Record(item, options, model)
        if not (options.resume and _is_finished(item, record, options)):
            _check_writable(item, options)
            if options.spike_mask:
                spike_mask.check(options.spike_mask, item, protected, options)
            tasks[item] = Task(item, Watch(item.files), record)

    batch.each(check_output)
    if combinations:  # only now, since it takes long
        batch.items = list(tasks)
        batch.each(lambda item: combine(item, combinations, options))
    fitter = Fitter(batch, options, model)
    batch.each(fitter.add)  # the finished ones too, so that the rest get the model that they got
    return fitter, {item: tasks[item] for item in batch.items if item in tasks}


def _is_finished(item: Item, record: Record, options: BatchOptions) -> bool:
    if (verdict := record.verdict()) is not None:
        options.say(f"{item.output} was finished earlier. {verdict}".strip())
        options.on_file(FileUpdate(item.source, "done earlier", verdict, item.output, item.outcome))
        return True
    if os.path.lexists(item.output) and not options.overwrite:
        raise GCBDError(
            f"{item.output} exists, but not as the result of this input with these settings. "
            "Move it away, choose another folder, or ask to overwrite it (--overwrite)."
        )
    return False


def _check_writable(item: Item, options: BatchOptions) -> None:
    outlines = [_outline(image, _keeps_dtype(item, options)) for image in item.images]
    formats.check(item.output, outlines, overwrite=options.overwrite)


def _keeps_dtype(item: Item, options: BatchOptions) -> bool:
    return options.keep_dtype or formats.suffix_of(item.output) == ".png"


def _outline(image: Image, keep_dtype: bool) -> Image:
    """A result's shape and type, without its pixels."""
    zero = np.zeros((), result_type(image.data.dtype, keep_dtype))
    return replace(image, data=np.broadcast_to(zero, image.shape))


def _write_all(tasks: dict[Item, Task], fitter: Fitter, cluster: Cluster | None) -> list[Path]:
    options = fitter.options

    def write(item: Item) -> None:
        if (task := tasks.get(item)) is None:
            return
        options.on_file(FileUpdate(item.source, "working"))
        with claimed(item.output), only_if(task.watch.check):
            task.watch.check()  # in a long batch, much may have happened since the first checks
            _check_writable(item, options)
            verdicts = _denoise_and_write(item, fitter, cluster)
            if options.spike_mask:
                spike_mask.write(options.spike_mask, item, options)
            item.outcomes = {name: verdict.outcome for name, verdict in verdicts.items()}
            lines = {name: verdict.line for name, verdict in verdicts.items()}
            verdict = " ".join(lines.values() if len(lines) == 1 else map(": ".join, lines.items()))
            task.record.write(verdict)
        for name, line in lines.items():
            options.say(f"{name}: {line}")
        options.on_file(FileUpdate(item.source, "done", verdict, item.output, item.outcome))

    fitter.batch.each(write)
    if summary := summary_of(fitter.batch.items):
        options.say(summary)
    return fitter.batch.failed


class Judged(NamedTuple):
    """A verdict without its evidence, which would take room while the result is written."""

    line: str
    outcome: Outcome

    @staticmethod
    def of(verdict: Verdict) -> "Judged":
        return Judged(str(verdict), verdict.outcome)


def _denoise_and_write(item: Item, fitter: Fitter, cluster: Cluster | None) -> dict[str, Judged]:
    """Gives the verdict on each image that was denoised, by its name."""
    options, models = fitter.options, [fitter.model_for(item, planes) for planes in item.planes]
    if not any(isinstance(model, Model) for model in models):
        raise GCBDError(str(models[0]))
    # A header comes before its pixels, and holds the verdict. So a small result is made first.
    is_small = sum(math.prod(image.shape) for image in item.images) <= _SMALL
    at_once = is_small and cluster is None and not formats.suffix_of(item.output).endswith(".zarr")
    results, verdicts = [], {}
    for image, planes, model in zip(item.images, item.planes, models, strict=True):
        if isinstance(model, Model):
            plan = fitter.pipeline.plan(
                planes, keep_dtype=_keeps_dtype(item, options), progress=about(image, options)
            )
            if at_once:
                data = plan.array(np.empty(plan.shape, plan.dtype), plan.options.monitor("apply"))
            else:
                data = Denoised(model, plan, image, options, cluster)
            verdicts[image.name] = verdict = Judged.of(plan.verdict(data if at_once else None))
            provenance = Provenance.of(model, plan.borrowing.letter, options.strength)
            provenance = provenance.chosen(options.grain, options.spikes)
            image = replace(image, data=data, provenance=provenance.judged(verdict.line))
        else:
            options.say(f"{image.name} is copied, not denoised. {model}")
        results.append(image)
    formats.write(item.output, results, overwrite=options.overwrite)
    options.say(f"Wrote {item.output} ({_summary(item, results, verdicts, options)}).")
    if naming.loses_fits_header(item):
        options.say("Its format has no place for the FITS header, WCS or other extensions.")
    return verdicts


def _summary(
    item: Item, results: Sequence[Image], denoised: Container[str], options: BatchOptions
) -> str:
    result = next(image for image in results if image.name in denoised)
    dtype = result.data.dtype
    words = [f"{len(results)} images" if len(results) > 1 else f"axes {result.axes}"]
    words.append(formats.stored_type(item.output, dtype))
    if formats.suffix_of(item.output) == ".png":
        words.append("rounded and clipped because PNG holds no floats")
    elif dtype.kind != "f":
        words.append("rounded and clipped")
    if options.strength != 1:
        words.append(f"strength {options.strength:g}")
    return ", ".join(words)
