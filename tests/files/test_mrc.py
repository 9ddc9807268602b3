import struct
from dataclasses import replace

import mrcfile
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd

IMOD = 1146047817
MADE_BY = gcbd.Provenance("0.1.0", "0123456789ab", "standard", 0, "Z")


def patch(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.mark.parametrize(
    ("stamp", "flags", "greatest", "dtype"),
    [(IMOD, 8, 0, "u1"), (IMOD, 9, 255, "i1"), (0, 0, 100, "i1"), (0, 0, 255, "u1")],
)
def test_bytes_are_signed_unless_the_header_says_otherwise(
    tmp_path, pixels, stamp, flags, greatest, dtype
):
    data = pixels((2, 8, 9), dtype)
    mrcfile.write(tmp_path / "a.mrc", data.view("i1"))
    patch(tmp_path / "a.mrc", 152, struct.pack("=ii", stamp, flags))
    patch(tmp_path / "a.mrc", 76, struct.pack("=ff", 0, greatest))
    (image,) = gcbd.read(tmp_path / "a.mrc")
    assert_array_equal(image.data, data, strict=True)
    gcbd.write(tmp_path / "out.mrc", image)
    assert_array_equal(mrcfile.read(tmp_path / "out.mrc"), data)


@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i2", ">f4"])
@pytest.mark.parametrize("marks", [bytes(8), b"MAP \x44\x20\x20\x20", b"MAP \x11\x11\0\0"])
def test_an_odd_or_wrong_machine_stamp(tmp_path, pixels, dtype, marks):
    mrcfile.write(tmp_path / "a.mrc", pixels((2, 8, 9), dtype), voxel_size=1.5)
    patch(tmp_path / "a.mrc", 208, marks)
    (image,) = gcbd.read(tmp_path / "a.mrc")
    assert image.step("X") == (1.5, "angstrom")
    gcbd.write(tmp_path / "out.mrc", image)
    assert_array_equal(mrcfile.read(tmp_path / "out.mrc"), pixels((2, 8, 9), dtype))


def test_a_result_keeps_the_header_and_gets_new_statistics(tmp_path, pixels):
    with mrcfile.new(tmp_path / "a.mrc", pixels((3, 1030, 9), "i2")) as file:
        file.set_extended_header(np.frombuffer(b"tilt angles.", "V1"))
        file.header.exttyp, file.header.origin, file.voxel_size = b"SERI", (1, 2, 3), (4, 5, 6)
        for number in range(9):
            file.add_label(f"step {number}")
    (image,) = gcbd.read(tmp_path / "a.mrc")
    result = image.data / np.float32(2)
    gcbd.write(tmp_path / "out.mrc", replace(image, data=result, provenance=MADE_BY))
    assert mrcfile.validate(tmp_path / "out.mrc")
    with mrcfile.open(tmp_path / "out.mrc") as file:
        assert file.extended_header.tobytes() == b"tilt angles."
        assert (file.header.origin.item(), file.voxel_size.item()) == ((1, 2, 3), (4, 5, 6))
        assert (file.header.dmax, file.header.rms) == pytest.approx((result.max(), result.std()))
        assert_array_equal(file.data, result, strict=True)
    assert gcbd.read(tmp_path / "out.mrc")[0].provenance == MADE_BY


@pytest.mark.parametrize(("axes", "back"), [("YX", "YX"), ("TYX", "QYX"), ("TZYX", "QZYX")])
def test_an_image_from_another_format(tmp_path, pixels, axes, back):
    data, n = pixels((2, 3, 8, 9)[-len(axes) :], "f4"), len(axes)
    image = gcbd.Image(data, axes, scale=(1, 3, 0.2, 0.1)[-n:], units=("nm",) * n)
    gcbd.write(tmp_path / "a.mrc", image)
    assert mrcfile.validate(tmp_path / "a.mrc")
    (again,) = gcbd.read(tmp_path / "a.mrc")
    assert (again.axes, again.scale[-2:]) == (back, (2, 1))
    assert_array_equal(mrcfile.read(tmp_path / "a.mrc"), data)


@pytest.mark.parametrize(
    ("axes", "dtype", "reason"), [("CYX", "f4", "one grey"), ("ZYX", "i4", "cannot hold int32")]
)
def test_what_mrc_cannot_hold(tmp_path, pixels, axes, dtype, reason):
    with pytest.raises(gcbd.GCBDError, match=reason):
        gcbd.write(tmp_path / "a.mrc", gcbd.Image(pixels((2, 8, 9), dtype), axes))


def test_doubles_that_float32_would_flatten_are_refused(tmp_path):
    values = np.random.default_rng(0).normal(0, 5, (8, 8))
    gcbd.write(tmp_path / "fine.mrc", gcbd.Image(values + 1000, "YX"))
    with pytest.raises(gcbd.GCBDError, match="only float32"):
        gcbd.write(tmp_path / "flat.mrc", gcbd.Image(values + 2**30, "YX"))
    assert [path.name for path in tmp_path.iterdir()] == ["fine.mrc"]


def test_a_negative_cell_is_a_size(tmp_path, pixels):
    mrcfile.write(tmp_path / "a.mrc", pixels((2, 8, 9), "i2"), voxel_size=(-1.5, 2, -3))
    assert gcbd.read(tmp_path / "a.mrc")[0].scale == (3, 2, 1.5)
