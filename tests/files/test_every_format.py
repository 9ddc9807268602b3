import os
import subprocess
import sys
from dataclasses import replace

import dask.array as da
import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd

STACKS = [".fits", ".fits.gz", ".tif", ".ome.tif", ".ome.zarr", ".h5"]
ALL = [*STACKS, ".png", ".mrc"]
MADE_BY = gcbd.Provenance("0.1.0", "0123456789ab", "quick", 7, "T", 0.35)
AWKWARD = ('α-tubulin <488> & "x" &amp; it\'s', "核 \\n 100%")


@pytest.mark.parametrize("suffix", STACKS)
def test_pixel_size_units_and_names_survive(tmp_path, pixels, suffix):
    units = ("second", "pixel", "micrometer", "micrometer", "micrometer")
    image = gcbd.Image(pixels((2, 2, 3, 8, 9), "float32"), "TCZYX", AWKWARD[0])
    image = replace(image, scale=(2.5, 1, 0.3, 0.1, 0.1), units=units, channel_names=AWKWARD)
    gcbd.write(tmp_path / f"é 1{suffix}", image)
    (back,) = gcbd.read(tmp_path / f"é 1{suffix}")
    assert (back.axes, back.scale, back.units) == (image.axes, image.scale, units)
    assert (back.name, back.channel_names) == ("é 1", AWKWARD)
    assert_array_equal(back.data, image.data)


@pytest.mark.parametrize("suffix", [".fits", ".tif", ".h5"])
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("YXC", (8, 9, 2)),
        ("XYT", (8, 9, 3)),
        ("QYX", (3, 8, 9)),
        ("QYXQ", (6, 8, 9, 1)),
        ("SYX", (3, 8, 9)),
        ("YXS", (8, 9, 4)),
        ("TYXS", (2, 8, 9, 3)),
        ("YX", (1, 9)),
        ("YX", (9, 1)),
        ("TYX", (5, 9, 3)),
    ],
)
def test_any_order_of_axes_is_kept(tmp_path, pixels, suffix, axes, shape):
    gcbd.write(tmp_path / f"a{suffix}", gcbd.Image(pixels(shape, "float32"), axes))
    (back,) = gcbd.read(tmp_path / f"a{suffix}")
    assert back.axes == axes
    assert_array_equal(back.data, pixels(shape, "float32"), strict=True)


@pytest.mark.parametrize("suffix", ALL)
def test_provenance_is_recorded_whatever_the_suffix_s_case(tmp_path, pixels, suffix):
    path = tmp_path / f"A{suffix.upper()}"
    made_by = MADE_BY.judged("Take care. " + "Noise is left on 14% (rows 0 to 9): blur. " * 20)
    gcbd.write(path, gcbd.Image(pixels((8, 9)), "YX", provenance=made_by))
    assert str(gcbd.read(path)[0].provenance) == str(made_by)


@pytest.mark.parametrize("suffix", ALL)
@pytest.mark.parametrize("kind", ["big-endian", "flipped", "memory map", "dask"])
def test_any_kind_of_array_is_written_tile_by_tile(tmp_path, pixels, suffix, kind):
    data = pixels((1030, 5))
    np.save(tmp_path / "a.npy", data)
    arrays = {
        "big-endian": data.astype(">u2"),
        "flipped": data[::-1].copy()[::-1],
        "memory map": np.load(tmp_path / "a.npy", mmap_mode="r"),
        "dask": da.from_array(data, (300, 3)),
    }
    gcbd.write(tmp_path / f"a{suffix}", gcbd.Image(arrays[kind], "YX"))
    assert_array_equal(gcbd.read(tmp_path / f"a{suffix}")[0].data, data, strict=True)


@pytest.mark.parametrize("suffix", STACKS)
def test_several_images_share_a_file(tmp_path, pixels, suffix):
    arrays = [pixels((8, 9)), pixels((2, 5, 6), "float32")]
    gcbd.write(tmp_path / f"a{suffix}", [gcbd.Image(a, "ZYX"[-a.ndim :]) for a in arrays])
    for back, array in zip(gcbd.read(tmp_path / f"a{suffix}"), arrays, strict=True):
        assert_array_equal(back.data, array)


@pytest.mark.parametrize("suffix", ALL)
def test_a_file_is_replaced_only_when_asked_and_a_source_never(tmp_path, pixels, suffix):
    path, other = tmp_path / f"a{suffix}", gcbd.Image(pixels((4, 5)), "YX")
    gcbd.write(path, gcbd.Image(pixels((8, 9)), "YX"))
    with pytest.raises(gcbd.GCBDError, match="exists"):
        gcbd.write(path, other)
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(gcbd.GCBDError, match="never replaced"):
        gcbd.write(tmp_path / "link" / path.name, gcbd.read(path), overwrite=True)
    gcbd.write(path, other, overwrite=True)
    assert gcbd.read(path)[0].shape == (4, 5)


@pytest.mark.parametrize("suffix", ALL)
@pytest.mark.parametrize("error", [KeyboardInterrupt, gcbd.Cancelled, RuntimeError])
def test_an_interrupted_write_leaves_the_earlier_file_and_nothing_else(tmp_path, suffix, error):
    class Failing:
        shape, dtype = (1030, 5), np.dtype("uint8")

        def __getitem__(self, box):
            if box[0].start:
                raise error
            return np.ones((1024, 5), self.dtype)

    path = tmp_path / f"a{suffix}"
    gcbd.write(path, gcbd.Image(np.eye(5, dtype="uint8"), "YX"))
    with pytest.raises(error):
        gcbd.write(path, gcbd.Image(Failing(), "YX"), overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert_array_equal(gcbd.read(path)[0].data, np.eye(5))


def test_a_16_bit_colour_png_keeps_its_low_bits(tmp_path, pixels):
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(pixels((8, 9, 3))))
    gcbd.write(tmp_path / "out.png", gcbd.read(tmp_path / "in.png"))
    assert_array_equal(imagecodecs.imread(tmp_path / "out.png"), pixels((8, 9, 3)))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "reason"),
    [
        ("a.png", (8, 9), "float32", "cannot hold float32"),
        ("a.png", (2, 8, 9), "uint8", "no stack"),
        ("a.jpg", (8, 9), "uint8", "End its name in"),
        ("a.tif", (8, 9), "complex64", "real numbers"),
        ("a.ome.tif", (2, 2, 2, 8, 9), "uint8", "Name the Q axes"),
        ("a.tif", (2**10, 2**20, 2**20), "float64", "GB free"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(tmp_path, name, shape, dtype, reason):
    data = np.broadcast_to(np.zeros((), dtype), shape)
    with pytest.raises(gcbd.GCBDError, match=reason):
        gcbd.write(tmp_path / name, gcbd.Image(data, "QQQYX"[-len(shape) :]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".fits", ".h5", ".mrc", ".zarr"])
@pytest.mark.parametrize("size", [0, np.nan])
def test_a_spacing_of_zero_or_nan_is_unknown(tmp_path, pixels, suffix, size):
    units = ("micrometer",) * 3
    gcbd.write(
        tmp_path / f"a{suffix}", gcbd.Image(pixels((2, 8, 9)), "ZYX", "a", (size,) * 3, units)
    )
    (image,) = gcbd.read(tmp_path / f"a{suffix}")
    assert (image.scale, image.shape) == (None, (2, 8, 9))


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr"])
def test_an_unnamed_axis_in_seconds_is_written_as_time(tmp_path, pixels, suffix):
    movie = gcbd.Image(pixels((3, 8, 9)), "QYX", "a", (2, 1, 1), ("s", "pixel", "pixel"))
    gcbd.write(tmp_path / f"a{suffix}", movie)
    (image,) = gcbd.read(tmp_path / f"a{suffix}")
    assert (image.axes, image.step("T")) == ("TYX", (2, "second"))


@pytest.mark.parametrize("suffix", [".tif", ".fits", ".zarr", ".h5", ".png", ".mrc"])
def test_a_preset_s_name_is_read_back_as_it_was(tmp_path, pixels, suffix):
    made = gcbd.Provenance("0.2.0", "8f6d", "très\\doux α", 3)
    gcbd.write(tmp_path / f"a{suffix}", gcbd.Image(pixels((8, 9)), "YX", provenance=made))
    assert gcbd.read(tmp_path / f"a{suffix}")[0].provenance == made


def test_reading_a_tiff_needs_no_heavy_library(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels((8, 9)))
    script = (
        "import sys, napari_gcbd as gcbd; gcbd.read(sys.argv[1]);"
        "print(*{'torch', 'astropy', 'dask', 'zarr', 'h5py', 'napari'} & set(sys.modules));"
        "import napari_gcbd.files.fits.writer, napari_gcbd.files.zarr.writer;"
        "print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, os.fspath(tmp_path / "a.tif")]
    assert subprocess.check_output(command, text=True).split() == ["False"]
