"""Reports on files: the page of `gcbd report`, and the verdicts that end a batch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_gcbd.batch.inputs import Batch, Item
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.report.report import Report, report
from napari_gcbd.checks.verdict import HEADLINES
from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.files.atomic import only_if
from napari_gcbd.files.claims import claimed
from napari_gcbd.files.image import Image
from napari_gcbd.files.paths import Sources
from napari_gcbd.files.watch import Watch
from napari_gcbd.learning.devices import choose_device
from napari_gcbd.model.model import Model, load


def _report(model: Model, image: Image, options: BatchOptions, **choices: Any) -> Report:
    keys = ("neighbours", "spikes", "fwhm", "seed", "device", "progress", "stop")
    running = {key: getattr(options, key) for key in keys}
    return report(model, image, name=image.name, **running, **choices)


def _reports(
    model: Model, images: list[Image], options: BatchOptions, **choices: Any
) -> list[Report]:
    reports = []
    for image in images:
        try:
            if image.provenance is not None:
                raise GCBDError("It is already denoised. Give the noisy image.")
            reports.append(_report(model, image, options, **choices))
        except GCBDError as error:
            options.say(f"Skipped {image.name}. {error}")
    if not reports:
        raise GCBDError("No report was written.")
    return reports


def report_file(
    model_file: Path, source: Path, out: Path, options: BatchOptions, offset: float
) -> None:
    """One page for all the images in a file that the model takes."""
    from napari_gcbd.checks.report.page import check_destination, write_page

    choose_device(options.device)
    check_destination(out, options.overwrite)
    model, batch = load(model_file), Batch([source], options)
    files = [file for item in batch.items for file in item.files]
    Sources([model_file, source, *files]).check(out)
    with claimed(out), only_if(Watch(files).check):
        images = [image for item in batch.items for image in item.images]
        reports = _reports(model, images, options, offset=offset)
        write_page(reports, out, options.overwrite)
    options.say(f"Wrote {out}.")
    for found in reports:
        options.say(f"{found.name}: {found.verdict}")


def summary_of(items: Sequence[Item]) -> str:
    """Of several results, so that one warning is not lost among a thousand lines."""
    names = defaultdict(list)
    for item in items:
        for name, outcome in item.outcomes.items():
            names[Outcome(outcome)].append(name)
    if (count := sum(map(len, names.values()))) < 2:
        return ""
    sentences = [f"Of {count} results, {len(names.pop(Outcome.PASSED, []))} passed."]
    for outcome, alike in sorted(names.items()):
        sentences.append(f"{HEADLINES[outcome][:-1]}: {listed(alike)}.")
    return " ".join(sentences)
