"""Reports on files: the page of `gcbd report`, and the verdicts that end `gcbd denoise`."""

from collections import Counter
from pathlib import Path
from typing import Any

from napari_gcbd.batch.denoised import Denoised
from napari_gcbd.batch.inputs import Batch
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.devices import choose_device
from napari_gcbd.errors import GCBDError
from napari_gcbd.evidence import options as evidence
from napari_gcbd.evidence.report import Report, report, report_on
from napari_gcbd.files.atomic import only_if
from napari_gcbd.files.claims import claimed
from napari_gcbd.files.image import Image
from napari_gcbd.files.paths import Sources
from napari_gcbd.files.watch import Watch
from napari_gcbd.model.model import Model
from napari_gcbd.model.model_file import load


def _report(model: Model, image: Image, options: BatchOptions, **choices: Any) -> Report:
    keys = ("neighbours", "seed", "device", "progress", "stop")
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
    model_file: Path, source: Path, out: Path, options: BatchOptions, fwhm: float, offset: float
) -> None:
    """One page for all the images in a file that the model takes."""
    from napari_gcbd.evidence.page import check_destination, write_page

    evidence.ReportOptions(fwhm, offset, options.seed), choose_device(options.device)
    check_destination(out, options.overwrite)
    model, batch = load(model_file), Batch([source], options)
    files = [file for item in batch.items for file in item.files]
    Sources([model_file, source, *files]).check(out)
    with claimed(out), only_if(Watch(files).check):
        images = [image for item in batch.items for image in item.images]
        reports = _reports(model, images, options, fwhm=fwhm, offset=offset)
        write_page(reports, out, options.overwrite)
    options.say(f"Wrote {out}.")
    for found in reports:
        options.say(f"{found.name}: {found.verdict}")


class Verdicts:
    """One for each model, from the first image that it denoised: a long batch stays fast."""

    def __init__(self, options: BatchOptions) -> None:
        self.options, self.counts = options, Counter[str]()
        self.first: dict[str, tuple[str, str]] = {}

    def add(self, denoised: Denoised) -> str:
        """Gives the image's verdict, or nothing if it was not checked."""
        key, image, options = denoised.model.fingerprint, denoised.image, self.options
        self.counts[key] += 1
        if key not in self.first:
            try:
                verdict = report_on(
                    denoised.model,
                    denoised.plan,
                    image.name,
                    evidence.ReportOptions(seed=options.seed),
                    device=options.device,
                    **options.hooks,
                )
            except GCBDError as error:  # the result is written, and stands
                self.first[key] = image.name, f"Not checked. {error}"
            else:
                self.first[key] = image.name, str(verdict)
            return self.first[key][1]
        return ""

    def say(self) -> None:
        for key, (name, verdict) in self.first.items():
            which = f" (the first of {self.counts[key]} with this model)" * (self.counts[key] > 1)
            self.options.say(f"{name}{which}: {verdict}")
