"""MRC and CCP4 maps, through mrcfile."""

from pathlib import Path

import mrcfile

from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import LazyArray, RawArray
from napari_gcbd.files.units import calibration


def read(path: Path, stem: str) -> list[Image]:
    with mrcfile.mmap(path, mode="r") as file:
        raw = RawArray(path, file.data.offset, file.data.shape, file.data.dtype)
        axes = "QYX" if file.is_image_stack() else "QZYX"[-file.data.ndim :]
        sizes = dict(enumerate((float(str(file.voxel_size[a])) for a in "xyz"), 1))
        # Columns, rows and sections may each run along any of the cell's axes.
        along = (int(file.header[key]) for key in ("mapc", "mapr", "maps"))
        steps = {a: (sizes.get(n), "Å") for a, n in zip("XYZ", along, strict=True)}
    data = LazyArray(path, raw.shape, raw.dtype, raw.__getitem__)
    return [Image(data, axes, stem, **calibration(axes, steps), origin=Origin((path,), data.shape))]
