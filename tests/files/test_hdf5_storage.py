"""HDF5 files whose attributes are odd, or whose pixels lie elsewhere."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd

MOVIE = np.arange(1, 217, dtype="i2").reshape(3, 9, 8)
LATIN = "5 µm".encode("latin-1")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "value", "dtype"),
    [
        ("unit", LATIN, h5py.string_dtype("ascii")),
        ("unit", LATIN, h5py.string_dtype("utf-8")),
        ("units", [LATIN, b"s"], h5py.string_dtype("ascii")),
        ("unit", LATIN, "S4"),
        (LATIN, 1.5, "f4"),
        ("times", np.arange(20_000.0), "f8"),
        ("xml", b"x" * 70_000, "S70000"),
        ("nothing", h5py.Empty("f4"), "f4"),
        ("no text", h5py.Empty(h5py.string_dtype()), h5py.string_dtype()),
        ("corners", np.ones((2, 3)), "(3,)f8"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_any_attribute_of_numbers_or_text_is_written_again(name, value, dtype):
    places = "/", "day", "day/movie"
    with h5py.File("a.h5", "w", libver="latest") as file:
        file["day/movie"] = MOVIE
        for place in places:
            file[place].attrs.create(name, value, dtype=dtype)
    gcbd.write("b.h5", gcbd.read("a.h5"))
    with h5py.File("a.h5") as before, h5py.File("b.h5") as after:
        assert_array_equal(after["day/movie"], MOVIE)
        for place in places:
            assert_array_equal(after[place].attrs[name], before[place].attrs[name], strict=True)


@pytest.mark.parametrize(("dtype", "fill"), [("i2", np.int16([7])), ("f4", 7.1)])
def test_a_fill_value_marks_bad_pixels_and_still_does_in_a_result(lazy, dtype, fill):
    with h5py.File("a.h5", "w") as file:
        file["movie"] = np.where(MOVIE == 7, fill, MOVIE).astype(dtype)
        file["movie"].attrs["_FillValue"] = fill
    (image,) = gcbd.read("a.h5", lazy=lazy)
    assert_array_equal(image.bad[...], MOVIE == 7)
    gcbd.write("b.h5", replace(image, data=image.data[...].astype("f4")))
    assert_array_equal(gcbd.read("b.h5")[0].bad, MOVIE == 7)


@pytest.fixture
def external(tmp_path):
    (raw := tmp_path / "pixels.raw").write_bytes(b"head" + MOVIE.tobytes())
    with h5py.File("a.h5", "w") as file:
        file.create_dataset(
            "movie", MOVIE.shape, "i2", external=[(raw.name, 4, h5py.h5f.UNLIMITED)]
        )
    return raw


def virtual(name, source, part=...):
    layout = h5py.VirtualLayout(MOVIE[part].shape, "i2")
    layout[:] = h5py.VirtualSource(source, "movie", MOVIE.shape)[part]
    with h5py.File(name, "w") as file:
        file.create_virtual_dataset("movie", layout)
    return name


@pytest.mark.parametrize("through_a_view", [False, True])
def test_external_pixels_that_change_are_short_or_are_missing(external, through_a_view):
    name = virtual("view.h5", "a.h5") if through_a_view else "a.h5"
    (image,) = gcbd.read(name, lazy=True)
    assert_array_equal(image.data[...], MOVIE)
    assert external in image.origin.files
    external.write_bytes(external.read_bytes()[:-2])
    with pytest.raises(gcbd.GCBDError, match=r"pixels\.raw has moved or changed"):
        image.data[0]
    with pytest.raises(gcbd.GCBDError, match=r"pixels\.raw, which is cut short"):
        gcbd.read(name)
    external.unlink()
    with pytest.raises(gcbd.GCBDError, match=r"pixels\.raw, which is missing"):
        gcbd.read(name)


@pytest.mark.parametrize("part", [..., np.s_[1:]], ids=["all", "part"])
@pytest.mark.parametrize("damage", ["renamed", "fewer frames", "truncated"])
def test_a_virtual_source_that_is_damaged(tmp_path, part, damage):
    with h5py.File("a.h5", "w") as file:
        file["movie"] = MOVIE
    assert_array_equal(gcbd.read(virtual("view.h5", "a.h5", part))[0].data, MOVIE[part])
    with h5py.File("a.h5", "w") as file:
        file["old" if damage == "renamed" else "movie"] = MOVIE[: 3 - (damage == "fewer frames")]
    if damage == "truncated":
        (tmp_path / "a.h5").write_bytes((tmp_path / "a.h5").read_bytes()[:-100])
    with pytest.raises(gcbd.GCBDError, match=r"a\.h5(, which is missing or cut short| \(.*trunc)"):
        gcbd.read("view.h5")


def test_a_virtual_source_with_no_end_gives_what_it_has():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("movie", data=MOVIE, maxshape=(None, 9, 8))
    layout = h5py.VirtualLayout(MOVIE.shape, "i2", maxshape=(None, 9, 8))
    source = h5py.VirtualSource("a.h5", "movie", MOVIE.shape, maxshape=(None, 9, 8))
    layout[: h5py.h5s.UNLIMITED] = source[: h5py.h5s.UNLIMITED]
    with h5py.File("view.h5", "w") as file:
        file.create_virtual_dataset("movie", layout)
    assert_array_equal(gcbd.read("view.h5")[0].data, MOVIE)
