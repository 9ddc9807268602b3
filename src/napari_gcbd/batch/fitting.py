"""A batch's images in the pipeline, which goes on without a file that turns out to be damaged."""

from collections.abc import Sequence

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.batch.inputs import Batch, Item
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.errors import GCBDError, NoNoise, listed
from napari_gcbd.files.formats import FITS_SUFFIXES, suffix_of
from napari_gcbd.files.watch import Unreadable
from napari_gcbd.model.model import Model
from napari_gcbd.pipeline import Pipeline


class Fitter:
    """With a `model`, nothing is fitted."""

    def __init__(self, batch: Batch, options: BatchOptions, model: Model | None) -> None:
        self.batch, self.options, self.pipeline = batch, options, Pipeline(options, model)
        self._items = list(batch.items)  # one that has failed since may still be in a group
        self._refused: dict[Planes, GCBDError] = {}

    def add(self, item: Item) -> None:
        """Refuses an input none of whose images can be denoised."""
        for number, (image, planes) in enumerate(zip(item.images, item.planes, strict=True)):
            detector = number if suffix_of(item.source) in FITS_SUFFIXES else 0
            try:
                self.pipeline.add(planes, image.name, (detector, self.options.each and item))
            except Unreadable:
                self.pipeline.drop(item.planes)
                raise
            except GCBDError as error:
                self._refused[planes] = error
        if all(planes in self._refused for planes in item.planes):
            raise self._refused[item.planes[0]]

    def model_for(self, item: Item, planes: Planes) -> Model | GCBDError:
        """The model of an item's image, or the reason why it can have none."""
        while planes not in self._refused:
            try:
                return self._fit(planes)
            except Unreadable as error:
                culprit = next(i for i in (item, *self._items) if error.path in i.files)
                self.pipeline.drop(culprit.planes)
                if culprit is item:
                    raise
                self.batch.fail(culprit, error)
        return self._refused[planes]

    def _fit(self, planes: Planes) -> Model | GCBDError:
        group = self.pipeline.group_of(planes)
        if group.model is None:
            self.options.say(self._announcement(group.images))
            try:
                self.pipeline.blocks_for(planes)
            except NoNoise as error:
                self._refused |= dict.fromkeys(group.images, error)
                return error
        return self.pipeline.model_for(planes)

    def _announcement(self, images: Sequence[Planes]) -> str:
        first, names = images[0], [self.pipeline.names[image] for image in images]
        if len(images) == 1:
            planes = "; Q is taken as planes" if "Q" in first.axes else ""
            return f"Fitting on {names[0]} (shape {first.shape}, axes {first.axes}{planes})."
        return (
            f"Fitting one model on {len(images)} images ({listed(names)}). --each fits each alone."
        )
