from dataclasses import replace

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd


@pytest.fixture
def session(tmp_path, pixels):
    """Two movies, and a table."""
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs["mouse"] = "β-7"
        file.create_dataset("day/green", data=pixels((3, 9, 8)), compression="gzip")
        file["day/red"] = pixels((2, 8, 9), ">f4")
        file["day/traces"] = pixels((100, 3))
        file["latest"] = h5py.SoftLink("/day/red")
        file["day"].attrs.update(depth=120, table=file["day/traces"].ref)
        file["day/green"].attrs.update(element_size_um=np.float32([2, 0.3, 0.1]), gain=0.5)
    return tmp_path / "a.h5"


def test_several_movies_are_listed(session):
    with pytest.raises(gcbd.GCBDError, match=r": day/green \(3×9×8\), day/red \(2×8×9\)\. Name"):
        gcbd.read(session)


def test_a_data_set_is_named_by_path_group_or_pattern(session, pixels, lazy):
    (image,) = gcbd.read(session, dataset="/day/green", lazy=lazy)
    assert (image.name, image.axes, image.scale) == ("a", "ZYX", (2, 0.3, 0.1))
    assert_array_equal(image.data[1:, 2:], pixels((3, 9, 8))[1:, 2:])
    for name in ("day", "*"):
        assert [i.name for i in gcbd.read(session, dataset=name)] == [
            "a [day/green]",
            "a [day/red]",
        ]
    assert gcbd.read(session, dataset="day/traces")[0].shape == (100, 3)
    with pytest.raises(gcbd.GCBDError, match=r"no image named 'blue'.*day/green"):
        gcbd.read(session, dataset="blue")


def test_a_boolean_mask_is_read_alone_or_by_name_and_is_no_second_image(tmp_path, pixels, lazy):
    mask = pixels((9, 8)) % 2 == 0
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["mask"] = mask
    assert_array_equal(gcbd.read(tmp_path / "a.h5", lazy=lazy)[0].data[...], mask, strict=True)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["image"] = pixels((9, 8))
    assert [image.data.dtype for image in gcbd.read(tmp_path / "a.h5")] == [np.uint16]
    assert_array_equal(gcbd.read(tmp_path / "a.h5", dataset="mask")[0].data, mask, strict=True)


def test_other_formats_have_no_data_sets(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(9))
    with pytest.raises(gcbd.GCBDError, match="no data sets"):
        gcbd.read(tmp_path / "a.npy", dataset="data")


def test_a_result_keeps_its_place_and_attributes(session, tmp_path):
    green, red = gcbd.read(session, dataset="day")
    gcbd.write(tmp_path / "out.h5", [replace(green, data=green.data / 2), red])
    with h5py.File(tmp_path / "out.h5") as file:
        assert (file.attrs["mouse"], dict(file["day"].attrs)) == ("β-7", {"depth": 120})
        result = file["day/green"]
        assert (result.attrs["gain"], [d.label for d in result.dims]) == (0.5, ["z", "y", "x"])
        assert_array_equal(result.attrs["element_size_um"], [2, 0.3, 0.1])
        assert_array_equal(result, green.data / 2)
        assert_array_equal(file["day/red"], red.data)


@pytest.mark.parametrize(
    "attributes",
    [
        {"DIMENSION_LABELS": ["time", "y", "x", "channel"]},
        {"axes": "tyxc"},
        {"axistags": '{"axes": [{"key": "t"}, {"key": "y"}, {"key": "x"}, {"key": "c"}]}'},
    ],
)
def test_axes_come_from_attributes(tmp_path, pixels, attributes):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("movie", data=pixels((2, 8, 9, 3))).attrs.update(attributes)
    assert gcbd.read(tmp_path / "a.h5")[0].axes == "TYXC"


def test_a_virtual_data_set_needs_its_sources_and_protects_them(session, tmp_path, pixels):
    layout = h5py.VirtualLayout((3, 9, 8), "u2")
    layout[:] = h5py.VirtualSource("a.h5", "day/green", (3, 9, 8))
    with h5py.File(tmp_path / "view.h5", "w") as file:
        file.create_virtual_dataset("movie", layout)
    (image,) = gcbd.read(tmp_path / "view.h5")
    assert_array_equal(image.data, pixels((3, 9, 8)))
    with pytest.raises(gcbd.GCBDError, match="never replaced"):
        gcbd.write(session, image, overwrite=True)
    session.unlink()
    with pytest.raises(gcbd.GCBDError, match=r"a\.h5, which is missing"):
        gcbd.read(tmp_path / "view.h5")


def test_a_missing_compression_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", (8, 8), "u2", compression=40000, allow_unknown_filter=True)
    with pytest.raises(gcbd.GCBDError, match="filter 40000"):
        gcbd.read(tmp_path / "a.h5")


@pytest.mark.parametrize("times", [None, [0, 0.25, 0.5, 9]])
def test_an_nwb_movie(tmp_path, pixels, times):
    with h5py.File(tmp_path / "a.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        file["processing/ophys/traces/data"] = pixels((40, 30))
        file["general/plane/grid_spacing"] = [2e-6, 3e-6]
        series = file.create_group("acquisition/movie")
        series.attrs["neurodata_type"] = "TwoPhotonSeries"
        series["data"], series["imaging_plane"] = pixels((4, 9, 8)), h5py.SoftLink("/general/plane")
        if times:
            series["timestamps"] = times
        else:
            series.create_dataset("starting_time", data=0.0).attrs["rate"] = 4.0
    (image,) = gcbd.read(tmp_path / "a.nwb")
    assert (image.axes, image.scale) == ("TXY", (0.25, 2e-6, 3e-6))
    assert image.units == ("second", "meter", "meter")
    assert ["unevenly" in note for note in image.notes] == ([True] if times else [])
    gcbd.write(tmp_path / "out.h5", image)
    (back,) = gcbd.read(tmp_path / "out.h5")
    assert (back.axes, back.scale) == (image.axes, image.scale)
    assert_array_equal(back.data, pixels((4, 9, 8)))
