"""Which module reads and writes the files of each suffix."""

from pathlib import Path

from tifffile import TIFF as TIFF_FORMAT

FITS = tuple(name + end for end in ("", ".gz", ".bz2") for name in (".fits", ".fit", ".fts"))
FITS_SUFFIXES = (*FITS, ".fits.fz", ".fit.fz", ".fts.fz", ".fz")
TIFF = (".ome.tif", ".ome.tiff", ".tif", ".tiff")
ZARR = (".ome.zarr", ".zarr")
_OTHER_TIFF = (*(f".{e}" for e in TIFF_FORMAT.FILE_EXTENSIONS), ".ome.btf", ".ome.tf2", ".ome.tf8")
_MRC = (".mrc", ".mrcs", ".map", ".rec", ".st", ".ali")
_HDF5 = (".h5", ".hdf5")

# Each has `read(path) -> list[Image]`. It is imported on first use, so a TIFF costs no astropy.
READERS = {
    **dict.fromkeys(FITS_SUFFIXES, "fits.reader"),
    **dict.fromkeys((*TIFF, *_OTHER_TIFF), "tiff.reader"),
    **dict.fromkeys(ZARR, "zarr.reader"),
    ".png": "png",
    **dict.fromkeys((".jpg", ".jpeg"), "jpeg"),
    ".npy": "npy",
    **dict.fromkeys((*_HDF5, ".nwb"), "hdf5.reader"),
    ".lif": "vendors.lif",
    ".czi": "vendors.czi",
    ".nd2": "vendors.nd2",
    **dict.fromkeys(_MRC, "vendors.mrc"),
    **dict.fromkeys((".dv", ".r3d"), "vendors.dv"),
}
HAVE_DATASETS = ("fits.reader", "hdf5.reader")  # their `read` takes a `dataset` too
# Each has `check(path, images, overwrite)`, which reads no pixel, and `write` with the same.
WRITERS = {
    **dict.fromkeys(FITS, "fits.writer"),
    **dict.fromkeys(TIFF, "tiff.writer"),
    **dict.fromkeys(ZARR, "zarr.writer"),
    ".png": "png",
    **dict.fromkeys(_HDF5, "hdf5.writer"),
    **dict.fromkeys(_MRC, "vendors.mrc_writer"),
}


def suffix_of(path: Path) -> str:
    """The longest known suffix that the name ends in, in lower case; "" if there is none."""
    return max(filter(path.name.lower().endswith, READERS), key=len, default="")


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]
