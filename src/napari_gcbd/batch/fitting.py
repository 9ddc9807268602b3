"""Which of a batch's images share a model, and fitting each model when it is first needed."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import NamedTuple

from napari_gcbd import pipeline
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.batch.inputs import Batch, Item
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.blocks.extract import extract_blocks
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.formats import FITS_SUFFIXES, suffix_of
from napari_gcbd.files.image import Image
from napari_gcbd.files.watch import Unreadable
from napari_gcbd.matching import wording
from napari_gcbd.matching.check import Check, check_of_own
from napari_gcbd.matching.groups import groups_by_noise
from napari_gcbd.model.model import Model
from napari_gcbd.progress import Monitor


class Choice(NamedTuple):
    model: Model
    check: Check


class Fitter:
    def __init__(self, batch: Batch, options: BatchOptions) -> None:
        self.batch, self.options = batch, options
        self._planes: Callable[[Image], Planes] = cache(Planes)
        self.items = list(batch.items)  # one that has failed since may still be in a group
        self.fitted_on: dict[Image, tuple[Image, ...]] = {}  # what each image's model learns from
        self.models: dict[tuple[Image, ...], Model | GCBDError] = {}

    def model_for(self, item: Item, number: int) -> Choice | GCBDError:
        """The model of an item's image, or the reason why no noise can be learned from it."""
        image = item.images[number]
        if self.options.each and number == 0:
            self.models.clear()
        while self.fitted_on.get(image) not in self.models:
            try:
                if image not in self.fitted_on:
                    self._group(self._images_of(self._kind(item, number)))
                self.models[self.fitted_on[image]] = self._fit(self.fitted_on[image])
            except Unreadable as error:
                culprit = next(i for i in (item, *self.items) if error.path in i.files)
                self._forget(culprit)
                if culprit is item:
                    raise
                self.batch.fail(culprit, error)
        if isinstance(model := self.models[self.fitted_on[image]], GCBDError):
            return model
        alone = self.fitted_on[image] == (image,)
        return Choice(model, check_of_own(self._planes(image)) if alone else "warn")

    def _group(self, images: list[Image]) -> None:
        images = [image for image in images if image not in self.fitted_on]
        planes = [self._planes(image).sites for image in images]
        monitor = Monitor("files", self.options.progress, self.options.stop)
        announce(planes, monitor)
        groups = groups_by_noise(planes, monitor)
        if len(groups[0].fitted) < len(images):
            monitor.note(wording.of_groups(groups, [image.name for image in images]))
        for fitted, adapted in groups:
            sources = tuple(images[index] for index in fitted)
            self.fitted_on |= {images[index]: sources for index in fitted + adapted}

    def _forget(self, damaged: Item) -> None:
        """Those that were to learn from a damaged file are grouped again without it."""
        self.fitted_on = {
            image: sources
            for image, sources in self.fitted_on.items()
            if sources in self.models or set(sources).isdisjoint(damaged.images)
        }

    def _kind(self, item: Item, number: int) -> Hashable:
        """Another pixel type means other units, and another FITS extension another detector."""
        image = item.images[number]
        extension = number if suffix_of(item.source) in FITS_SUFFIXES else 0
        alone = item if self.options.each else None
        planes = self._planes(image)
        return planes.channels, planes.samples, planes.is_mosaic, planes.dtype, extension, alone

    def _images_of(self, kind: Hashable) -> list[Image]:
        return [
            image
            for item in self.batch.items
            for number, image in enumerate(item.images)
            if self._kind(item, number) == kind
        ]

    def _fit(self, images: Sequence[Image]) -> Model | GCBDError:
        self.options.say(_announcement(images))
        planes = [self._planes(image) for image in images]
        try:
            return pipeline.fit(planes, **self.options.training)
        except Unreadable:
            raise
        except GCBDError as error:
            try:
                extract_blocks(planes, preset=self.options.preset, progress=lambda _: None)
            except GCBDError:  # the images are at fault, and not the device
                return error
            raise


def warn_if_mixed(images: Sequence[Image], options: BatchOptions) -> None:
    """`gcbd fit` makes one model, whatever it is given."""
    planes = [Planes(image).sites for image in images]
    monitor = Monitor("files", options.progress, options.stop)
    alike = groups_by_noise(planes, monitor)[0].fitted
    if others := [image.name for index, image in enumerate(images) if index not in alike]:
        monitor.note(
            f"The noise of {wording.listed(others)} is not that of {images[alike[0]].name}. "
            "A model of the mixture may suit neither: fit on each kind alone."
        )


def _announcement(images: Sequence[Image]) -> str:
    first = images[0]
    if len(images) == 1:
        planes = "; Q is taken as planes" if "Q" in first.axes else ""
        return f"Fitting on {first.name} (shape {first.shape}, axes {first.axes}{planes})."
    names = wording.listed([image.name for image in images])
    return f"Fitting one model on {len(images)} images ({names}). --each fits each alone."
