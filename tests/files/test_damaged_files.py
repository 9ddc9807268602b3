import struct
import sys

import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from astropy.io import fits

import napari_gcbd as gcbd

WRITERS = {
    "plain.tif": lambda path, data: tifffile.imwrite(path, data),
    "pages.tif": lambda path, data: [tifffile.imwrite(path, p, append=True) for p in data],
    "packed.tif": lambda path, data: tifffile.imwrite(path, data, compression="lzw", metadata=None),
    "imagej.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True),
    "one-header.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True, truncate=True),
    "a.ome.tif": lambda path, data: tifffile.imwrite(path, data),
    "a.fits": fits.writeto,
    "a.fits.gz": fits.writeto,
    "a.fits.fz": lambda path, data: fits.CompImageHDU(data).writeto(path),
    "a.fits.bz2": fits.writeto,
    "a.npy": np.save,
    "a.jpg": lambda path, data: PIL.Image.fromarray(data[0].astype("uint8")).save(path),
    "a.h5": lambda path, data: gcbd.write(path, gcbd.Image(data, "TYX")),
    "a.mrc": lambda path, data: gcbd.write(path, gcbd.Image(data, "TYX")),
    "a.png": lambda path, data: gcbd.write(path, gcbd.Image(data[0], "YX")),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0, 0.3, 0.8])
def test_a_file_that_was_cut_short_is_refused(tmp_path, pixels, name, share):
    path = tmp_path / name
    WRITERS[name](path, pixels((6, 64, 64)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(gcbd.GCBDError, match=r"cut short|file is whole"):
        gcbd.read(path)


@pytest.mark.parametrize(
    "suffix",
    [
        ".tif",
        ".fits",
        ".png",
        ".zarr",
        ".czi",
        ".nd2",
        ".mrc",
        ".dv",
        ".h5",
        ".lif",
        ".jpg",
        ".npy",
    ],
)
def test_a_file_of_another_kind_is_named_in_a_sentence(tmp_path, suffix):
    (tmp_path / f"page{suffix}").write_text("<html>Not found</html>" * 200)
    with pytest.raises(gcbd.GCBDError, match=f"page{suffix}"):
        gcbd.read(tmp_path / f"page{suffix}")


@pytest.mark.parametrize(("side", "reason"), [(2**30, r"limit of 2\^42"), (10**5, "file holds")])
def test_an_absurd_fits_header(tmp_path, side, reason):
    header = fits.PrimaryHDU(np.zeros((2, 2), "uint8")).header
    header.update(NAXIS1=side, NAXIS2=side)
    (tmp_path / "a.fits").write_bytes(header.tostring().encode() + bytes(2880))
    with pytest.raises(gcbd.GCBDError, match=reason):
        gcbd.read(tmp_path / "a.fits")


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("side", [2**30, 10**5])
def test_an_absurd_tiff_header(tmp_path, side, compression):
    tifffile.imwrite(tmp_path / "a.tif", np.eye(8), compression=compression, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(side)
    with pytest.raises(gcbd.GCBDError, match=r"header of .* claims"):
        gcbd.read(tmp_path / "a.tif")


def test_an_absurd_png_header(tmp_path):
    gcbd.write(tmp_path / "a.png", gcbd.Image(np.eye(8, dtype="uint8"), "YX"))
    content = (tmp_path / "a.png").read_bytes()
    (tmp_path / "a.png").write_bytes(content[:16] + struct.pack(">II", 10**6, 10**6) + content[24:])
    with pytest.raises(gcbd.GCBDError, match="limit of 2 GiB"):
        gcbd.read(tmp_path / "a.png")


@pytest.mark.parametrize(("chunk", "reason"), [(64, r"limit of 2\^42"), (2**20, "limit of 2 GiB")])
def test_an_absurd_zarr_header(tmp_path, chunk, reason):
    zarr.create_array(tmp_path / "a.zarr", shape=(2**30, 2**30), chunks=(chunk,) * 2, dtype="u1")
    with pytest.raises(gcbd.GCBDError, match=reason):
        gcbd.read(tmp_path / "a.zarr")


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    monkeypatch.delitem(sys.modules, "napari_gcbd.files.vendors.nd2", raising=False)
    (tmp_path / "a.nd2").touch()
    with pytest.raises(gcbd.GCBDError, match=r'pip install "\.\[formats\]"'):
        gcbd.read(tmp_path / "a.nd2")


@pytest.mark.parametrize("name", ["m31.xisf", "m31"])
def test_an_unknown_suffix_gets_one_sentence_with_what_to_export(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(gcbd.GCBDError, match=f"{name} .*export the image as FITS or OME-TIFF") as e:
        gcbd.read(tmp_path / name)
    assert str(e.value).replace(str(tmp_path / name), "").count(".") == 1
