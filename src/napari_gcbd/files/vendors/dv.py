"""DeltaVision, through mrc."""

from pathlib import Path

from mrc import DVFile

from napari_gcbd.files.colours import from_wavelength
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.units import calibration


def read(path: Path) -> list[Image]:
    with DVFile(path) as file:
        sizes = {a: length for a, length in file.sizes.items() if length > 1 or a in "YX"}
        raw = RawArray(path, file.data.offset, tuple(sizes.values()), file.data.dtype)
        steps = {a: (f"{size:.7g}", "µm") for a, size in zip("XYZ", file.voxel_size, strict=True)}
        waves = [getattr(file.hdr, f"wave{n}", 0) for n in range(1, sizes.get("C", 1) + 1)]
    axes = "".join(sizes)
    fields = calibration(axes, steps)
    if all(waves):
        fields["channel_names"] = tuple(f"{wave} nm" for wave in waves)
        fields["channel_colours"] = tuple(map(from_wavelength, waves))
    return [Image(raw.lazy(), axes, **fields)]
