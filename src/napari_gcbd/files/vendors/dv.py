"""DeltaVision, through mrc."""

from pathlib import Path

from mrc import DVFile

from napari_gcbd.files.colours import from_wavelength
from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import LazyArray, RawArray
from napari_gcbd.files.limits import check_holds, size_in_bytes
from napari_gcbd.files.units import calibration


def read(path: Path, stem: str) -> list[Image]:
    with DVFile(path) as file:
        sizes = {a: length for a, length in file.sizes.items() if length > 1 or a in "YX"}
        raw = RawArray(path, file.data.offset, tuple(sizes.values()), file.data.dtype)
        steps = {a: (f"{size:.7g}", "µm") for a, size in zip("XYZ", file.voxel_size, strict=True)}
        waves = [getattr(file.hdr, f"wave{n}", 0) for n in range(1, sizes.get("C", 1) + 1)]
    check_holds(path, raw.offset + size_in_bytes(raw), path.stat().st_size)
    axes, data = "".join(sizes), LazyArray(path, raw.shape, raw.dtype, raw.__getitem__)
    fields = calibration(axes, steps)
    if all(waves):
        fields["channel_names"] = tuple(f"{wave} nm" for wave in waves)
        fields["channel_colours"] = tuple(map(from_wavelength, waves))
    return [Image(data, axes, stem, **fields, origin=Origin((path,), data.shape))]
