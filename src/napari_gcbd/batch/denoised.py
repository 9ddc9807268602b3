"""A result whose tiles are computed as a writer asks for them."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from numpy.typing import NDArray

from napari_gcbd import __version__
from napari_gcbd.batch.cluster import Cluster
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import Box
from napari_gcbd.files.paths import stamp
from napari_gcbd.matching.check import checked_check
from napari_gcbd.model.model import Model
from napari_gcbd.progress import Monitor, Update


class Denoised:
    def __init__(
        self, model: Model, image: Image, options: BatchOptions, cluster: Cluster | None
    ) -> None:
        self.model, self.image, self.options, self.cluster = model, image, options, cluster
        self.job = model.plan(
            image,
            keep_dtype=options.keep_dtype,
            device=options.device,
            check=checked_check(options.check),
            neighbours=options.neighbours,
            progress=self._report,
            stop=options.stop,
        )
        self.shape, self.dtype = self.job.shape, self.job.dtype

    def _report(self, update: Update) -> None:
        """In a batch, a note must say which image it is about."""
        if update.note:
            self.options.say(f"{self.image.name}: {update.note}")
        elif self.options.progress is not None:
            self.options.progress(update)

    def ticket(self) -> str:
        if self.image.origin is None:
            return ""
        adapts = self.options.check != "off"
        settings: tuple = self.image.axes, self.shape, self.dtype.name, self.job.chunks, adapts
        settings += (self.image.name, self.options.dataset)  # a file may hold several alike
        settings += (self.job.borrowing.axis, self.job.borrowing.patterns)
        settings += (self.job.planes.is_mosaic, self.options.mask, stamp(self.options.maps))
        return ascii(
            (__version__, self.model.fingerprint, stamp(self.image.origin.files), settings)
        )

    def tiles(self, start: int) -> Iterator[tuple[Box, NDArray]]:
        job, options = self.job, self.options
        if start:
            options.say(f"Resuming {self.image.name}: {start} of {len(job)} tiles are done.")
        monitor = Monitor("apply", self._report, options.stop, total=len(job) - start)
        regions = islice(job, start, None)
        results = self.cluster.compute(job, regions) if self.cluster else job.results(regions)
        monitor.check()
        with closing(results):
            for region, values in zip(islice(job, start, None), results, strict=True):
                if monitor.done == monitor.total - 1:  # a writer need not ask after the last tile
                    results.close()
                    job.finish(monitor, resumed=start > 0)
                yield job.planes.slices(region), values
                monitor.advance()
