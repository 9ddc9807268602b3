"""A result whose tiles are computed as a writer asks for them."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.batch.cluster import Cluster
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.files.image import Image
from napari_gcbd.files.paths import stamp
from napari_gcbd.model.model import Model
from napari_gcbd.model.plan import Plan
from napari_gcbd.progress import Progress, Update
from napari_gcbd.version import __version__


def about(image: Image, options: BatchOptions) -> Progress:
    """In a batch, a note must say which image it is about."""

    def report(update: Update) -> None:
        if update.note:
            options.say(f"{image.name}: {update.note}")
        elif options.progress is not None:
            options.progress(update)

    return report


class Denoised:
    def __init__(
        self, model: Model, plan: Plan, image: Image, options: BatchOptions, cluster: Cluster | None
    ) -> None:
        self.model, self.plan, self.image = model, plan, image
        self.options, self.cluster = options, cluster
        self.shape, self.dtype = plan.shape, plan.dtype

    def ticket(self) -> str:
        if self.image.origin is None:
            return ""
        plan, options = self.plan, self.options
        settings = (
            (plan.grid, plan.dtype.name, plan.options.check != "off", plan.options.strength),
            (options.spikes, options.combine, options.register),
            (self.image.name, options.dataset),  # a file may hold several alike
            (plan.borrowing.patterns, plan.planes.is_mosaic, options.mask, stamp(options.maps)),
        )
        return ascii(
            (__version__, self.model.fingerprint, stamp(self.image.origin.files), settings)
        )

    def tiles(self, start: int) -> Iterator[tuple[Box, NDArray]]:
        plan, count = self.plan, len(self.plan.grid)
        if start:
            self.options.say(f"Resuming {self.image.name}: {start} of {count} tiles are done.")
        monitor = plan.options.monitor("apply")
        monitor.total = count - start
        boxes = islice(plan.grid, start, None)
        results = self.cluster.compute(plan, boxes) if self.cluster else plan.results(boxes)
        monitor.check()
        with closing(results):
            for box, values in zip(islice(plan.grid, start, None), results, strict=True):
                if monitor.done == monitor.total - 1:  # a writer need not ask after the last tile
                    results.close()
                    plan.finish(monitor, resumed=start > 0)
                yield box, values
                monitor.advance()
