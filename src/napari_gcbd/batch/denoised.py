"""A result whose tiles are computed as a writer asks for them."""

from collections.abc import Iterator
from itertools import islice

from numpy.typing import NDArray

from napari_gcbd import __version__
from napari_gcbd.batch.cluster import Cluster
from napari_gcbd.batch.options import Options
from napari_gcbd.denoiser.model import Model
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import Box
from napari_gcbd.files.paths import stamp
from napari_gcbd.progress import Monitor


class Denoised:
    def __init__(
        self, model: Model, image: Image, options: Options, cluster: Cluster | None
    ) -> None:
        self.model, self.image, self.options, self.cluster = model, image, options, cluster
        self.job = model.plan(
            image.data, image.axes, keep_dtype=options.keep_dtype, device=options.device
        )
        self.shape, self.dtype = self.job.shape, self.job.dtype

    def ticket(self) -> str:
        if self.image.origin is None:
            return ""
        settings = self.image.axes, self.shape, self.dtype.name, self.job.chunks
        return ascii(
            (__version__, self.model.fingerprint, stamp(self.image.origin.files), settings)
        )

    def tiles(self, start: int) -> Iterator[tuple[Box, NDArray]]:
        job, options = self.job, self.options
        if start:
            options.say(f"Resuming {self.image.name}: {start} of {len(job)} tiles are done.")
        monitor = Monitor("apply", options.progress, options.stop, total=len(job) - start)
        regions = islice(job, start, None)
        results = self.cluster.compute(job, regions) if self.cluster else map(job.compute, regions)
        monitor.check()
        for region, values in zip(islice(job, start, None), results, strict=True):
            yield job.planes.slices(region), values
            monitor.advance()
