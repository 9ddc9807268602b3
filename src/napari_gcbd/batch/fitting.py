"""Which of a batch's images share a model, and fitting each model when it is first needed."""

from collections.abc import Hashable

from napari_gcbd import pipeline
from napari_gcbd.batch.inputs import Batch, Item
from napari_gcbd.batch.options import Options
from napari_gcbd.blocks.extract import extract_blocks
from napari_gcbd.denoiser.model import Model
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.formats import FITS_SUFFIXES, suffix_of
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import Unreadable


class Fitter:
    def __init__(self, batch: Batch, options: Options) -> None:
        self.batch, self.options = batch, options
        self.models: dict[Hashable, Model | GCBDError] = {}

    def model_for(self, item: Item, number: int) -> Model | GCBDError:
        """The model of an item's image, or the reason why no noise can be learned from it."""
        kind = self._kind(item, number)
        if self.options.each and number == 0:
            self.models.clear()
        while kind not in self.models:
            try:
                self.models[kind] = self._fit(self._images_of(kind))
            except Unreadable as error:
                culprit = next(i for i in self.batch.items if error.path in i.files)
                if culprit is item:
                    raise
                self.batch.fail(culprit, error)
        return self.models[kind]

    def _kind(self, item: Item, number: int) -> Hashable:
        """Another pixel type means other units, and another FITS extension another detector."""
        image = item.images[number]
        extension = number if suffix_of(item.source) in FITS_SUFFIXES else 0
        alone = item if self.options.each else None
        return image.length("C"), image.length("S"), image.data.dtype, extension, alone

    def _images_of(self, kind: Hashable) -> list[Image]:
        return [
            image
            for item in self.batch.items
            for number, image in enumerate(item.images)
            if self._kind(item, number) == kind
        ]

    def _fit(self, images: list[Image]) -> Model | GCBDError:
        self.options.say(_announcement(images))
        data, axes = [image.data for image in images], [image.axes for image in images]
        try:
            return pipeline.fit(data, axes, **self.options.training)
        except Unreadable:
            raise
        except GCBDError as error:
            try:
                extract_blocks(data, axes, preset=self.options.preset, progress=lambda _: None)
            except GCBDError:  # the images are at fault, and not the device
                return error
            raise


def _announcement(images: list[Image]) -> str:
    first = images[0]
    if len(images) == 1:
        planes = "; Q is taken as planes" if "Q" in first.axes else ""
        return f"Fitting on {first.name} (shape {first.shape}, axes {first.axes}{planes})."
    names = ", ".join(image.name for image in images[:3]) + ", ..." * (len(images) > 3)
    return (
        f"Fitting one model on {len(images)} images with the same channels and pixel type "
        f"({names}). If the files differ in their noise, use --each."
    )
