"""Images that have no Y axis, or one of length one. test_lif.py has Leica's."""

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from yaozarrs import validate_zarr_store

import napari_gcbd as gcbd
from napari_gcbd.arrays.axes import axes_from_names

NOTE = "Its planes are Z by X, so its Z is called Y."


@pytest.mark.parametrize(
    ("names", "shape", "axes"),
    [
        ("tczx", (5, 2, 8, 9), "TCYX"),
        ("tczy", (5, 2, 8, 9), "TCXY"),
        ("zxc", (8, 9, 2), "YXC"),
        ("pzx", (5, 8, 9), "QYX"),
        ("zpx", (5, 8, 9), "ZYX"),
        ("tcx", (8, 2, 9), "YCX"),
        ("tzx", (8, 1, 9), "YZX"),
        ("czx", (2, 1, 9), "CYX"),
        ("tcp", (8, 2, 9), "YCX"),
        ("xp", (8, 9), "XY"),
        ("zxp", (8, 9, 3), "YXS"),
    ],
)
def test_where_a_name_is_missing_the_others_are_kept(names, shape, axes):
    assert axes_from_names(names, shape) == axes


@pytest.mark.parametrize(
    ("names", "shown", "axes"),
    [("012", (0, 2), "YQX"), ("0x2", (1, 2), "QXY"), ("tzx", (1, 2), "TYX")],
)
def test_the_pair_on_screen_gives_the_names_that_are_missing(names, shown, axes):
    assert axes_from_names(names, (5, 8, 9), False, shown) == axes


@pytest.fixture
def side(pixels):
    return pixels((5, 3, 8, 9))


def test_ome_zarr_keeps_the_name_z(tmp_path, side):
    axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [4, 1, 3, 2]}]}
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    zarr.create_group(tmp_path / "a.zarr", attributes={"ome": ome}).create_array("0", data=side)
    (image,) = gcbd.read(tmp_path / "a.zarr")
    assert (image.axes, image.scale, image.notes) == ("TCYX", (4, 1, 3, 2), (NOTE,))
    gcbd.write(tmp_path / "out.zarr", image)
    validate_zarr_store(tmp_path / "out.zarr")
    written = zarr.open_group(tmp_path / "out.zarr")
    assert written.attrs["ome"]["multiscales"][0]["axes"] == axes
    assert_array_equal(written["0"], side)


def test_a_bare_zarr_array_keeps_its_names(tmp_path, side):
    names = ("angle", "channel", "z", "x")
    zarr.create_array(tmp_path / "a.zarr", data=side, dimension_names=names)
    (image,) = gcbd.read(tmp_path / "a.zarr")
    assert (image.axes, image.notes) == ("QCYX", (NOTE,))
    gcbd.write(tmp_path / "out.zarr", image)
    assert zarr.open_array(tmp_path / "out.zarr").metadata.dimension_names == names


def test_hdf5_and_plain_tiff(tmp_path, side):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=side).attrs["axes"] = "tczx"
    tifffile.imwrite(tmp_path / "a.tif", side, metadata={"axes": "TCZX"})
    assert [gcbd.read(tmp_path / name)[0].axes for name in ("a.h5", "a.tif")] == ["TCYX"] * 2


def test_lsm(tmp_path, side):
    info = np.zeros((), np.dtype(tifffile.TIFF.CZ_LSMINFO).newbyteorder("<"))
    for name, length in zip(("Time", "Channels", "Z", "X"), side.shape, strict=True):
        info[f"Dimension{name}"] = length
    info["MagicNumber"], info["StructureSize"], info["ScanType"] = 67127628, info.nbytes, 4
    info["VoxelSizeX"], info["VoxelSizeY"], info["VoxelSizeZ"] = 1e-6, 1e-6, 2e-6
    options = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.lsm") as file:
        for page in side:
            file.write(page, extratags=[(34412, "B", info.nbytes, info.tobytes(), True)], **options)
            file.write(page[:, ::2, ::2], subfiletype=1, **options)
    (image,) = gcbd.read(tmp_path / "a.lsm")
    assert (image.axes, image.scale[2:], image.notes) == ("TCYX", (2, 1), (NOTE,))
    assert_array_equal(image.data, side)


def test_planes_of_one_row_in_ome_tiff(tmp_path, side):
    metadata = {"axes": "TCZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2, "PhysicalSizeZ": 3}
    tifffile.imwrite(tmp_path / "a.ome.tif", side[:, :, :, None], metadata=metadata)
    (image,) = gcbd.read(tmp_path / "a.ome.tif")
    assert (image.axes, image.notes) == ("TCYQX", (NOTE,))
    gcbd.write(tmp_path / "out.ome.tif", image)
    (back,) = gcbd.read(tmp_path / "out.ome.tif")
    assert (back.axes, back.scale) == ("TCYX", (1, 1, 3, 2))
    assert_array_equal(back.data, side)


def test_planes_of_one_row_in_czi(tmp_path, side):
    from pylibCZIrw import czi

    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t, c, z in np.ndindex(side.shape[:3]):
            file.write(side[t, c, z][None], plane={"T": t, "C": c, "Z": z})
        file.write_metadata(scale_x=2e-6, scale_y=2e-6, scale_z=3e-6)
    (image,) = gcbd.read(tmp_path / "a.czi")
    assert (image.axes, image.step("Y"), image.notes) == ("TCYQX", (3, "micrometer"), (NOTE,))
    assert_array_equal(image.data[:, :, :, 0], side)
