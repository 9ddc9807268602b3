"""Stage 4: a trained model, and applying it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from napari_gcbd.arrays.containers import is_dask, rewrap
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.blocks.channels import Channel
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.job import Job
from napari_gcbd.errors import GCBDError
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.progress import Monitor, Progress, Stop


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A denoiser for images taken under the conditions of those it was fitted on."""

    denoisers: dict[Channel, ChannelDenoiser]  # channels without one are copied
    channels: int
    samples: int
    preset: str
    seed: int
    samplers: dict[Channel, Sampler]  # the noise that each denoiser was trained on

    def __repr__(self) -> str:
        return f"<GCBD model {self.fingerprint}, preset {self.preset!r}, seed {self.seed}>"

    @cached_property
    def fingerprint(self) -> str:
        """Twelve digits that name these weights and this noise, in outputs and across saves."""
        digest = hashlib.sha256()
        for denoiser in self.denoisers.values():
            for name, array in sorted(denoiser.arrays().items()):
                digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()[:12]

    def plan(
        self,
        image: Any,
        axes: str | None = None,
        *,
        keep_dtype: bool = False,
        device: str = "auto",
        tile: int = TILE,
    ) -> Job:
        """Check that the model suits the image, and divide the work. No pixel is read."""
        planes = Planes(image, axes)
        if (planes.channels, planes.samples) != (self.channels, self.samples):
            raise GCBDError(
                f"The model was fitted on {self.channels} channels (C) of {self.samples} samples "
                f"(S), but axes {planes.axes} give this image {planes.channels} and "
                f"{planes.samples}. Check the axes, or fit a model on images like this one."
            )
        return Job(self.denoisers, planes, keep_dtype, device, tile)

    def apply(
        self,
        image: Any,
        axes: str | None = None,
        *,
        out: Any = None,
        keep_dtype: bool = False,
        device: str = "auto",
        tile: int = TILE,
        progress: Progress | None = None,
        stop: Stop | None = None,
    ) -> Any:
        """Denoise an image or layer. The result has its shape and units.

        Parameters
        ----------
        out
            An array of the same shape to write to, tile by tile: a Zarr array or memory map, say.
            Without it, a dask array gives a lazy dask array and anything else an array in memory.
        keep_dtype
            Give the input's type, rounded and clipped, in place of float32. Inputs that float32
            cannot hold (float64, 32- and 64-bit integers) otherwise give float64.

        Examples
        --------
        >>> clean = model.apply(stack, axes="TYX")  # doctest: +SKIP
        """
        job = self.plan(image, axes, keep_dtype=keep_dtype, device=device, tile=tile)
        if out is None and is_dask(job.planes.data):
            return rewrap(job.lazy(), image)
        monitor = Monitor("apply", progress, stop, total=len(job))
        if out is None:
            return rewrap(job.run(job.allocate(), monitor), image)
        source = job.planes.data
        both_numpy = isinstance(out, np.ndarray) and isinstance(source, np.ndarray)
        if out is source or (both_numpy and np.may_share_memory(out, source)):
            raise GCBDError("`out` is the input itself, whose tiles overlap. Pass another array.")
        if tuple(out.shape) != job.shape or not np.can_cast(job.dtype, out.dtype, "same_kind"):
            raise GCBDError(
                f"`out` must have shape {job.shape} and a type that holds {job.dtype}. "
                "For the input's integer type, pass keep_dtype=True."
            )
        return job.run(out, monitor)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a `.gcbd` file, whole or not at all."""
        from napari_gcbd.files.model_file import save

        save(self, path, overwrite)
