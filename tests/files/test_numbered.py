import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "run [1]").mkdir()
    return tmp_path / "run [1]"


@pytest.mark.parametrize("suffix", [".tif", ".png", ".fits", ".zarr"])
def test_a_folder_a_pattern_or_a_list_is_read_in_natural_order(folder, pixels, lazy, suffix):
    data = pixels((4, 8, 9))
    files = [folder / f"cell_{number}{suffix}" for number in range(8, 12)]
    for file, plane in zip(files, data, strict=True):
        gcbd.write(file, gcbd.Image(plane, "YX"))
    for stray in ("notes1.txt", "._cell_8.tif", "average.tif"):
        (folder / stray).touch()
    for source in (folder, folder / "cell_*", files[::-1]):
        (image,) = gcbd.read(source, stack=True, lazy=lazy)
        assert (image.name, image.axes, len(image.notes)) == ("cell", "QYX", 1)
        assert_array_equal(image.data[1:, 2:5], data[1:, 2:5], strict=True)
    with pytest.raises(gcbd.GCBDError, match="never replaced"):
        gcbd.write(files[2], image, overwrite=True)


def test_the_planes_description_is_kept_and_a_gap_is_noted(folder, pixels):
    plane = gcbd.Image(pixels((2, 8, 9)), "CYX", scale=(1, 0.5, 0.5), channel_names=("a", "b"))
    for number in (1, 2, 4):
        gcbd.write(folder / f"{number}.tif", plane)
    (image,) = gcbd.read(folder, stack=True)
    assert (image.name, image.axes, image.channel_names) == ("run [1]", "QCYX", ("a", "b"))
    assert (image.scale, image.notes[1]) == ((1, 1, 0.5, 0.5), "The numbers skip after 2.")


def test_two_numbers_give_two_axes(folder, pixels):
    data = pixels((3, 2, 8, 9))
    for t, c in np.ndindex(3, 2):
        tifffile.imwrite(folder / f"day7_t{t + 9}_ch{c}.tif", data[t, c])
    (image,) = gcbd.read(folder, stack=True)
    assert_array_equal(image.data, data, strict=True)
    assert "If one counts channels" in image.notes[1]


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "reason"),
    [
        ("a2.tif", (8, 8), "uint16", r"a2.tif holds YX of shape \(8, 8\)"),
        ("a2.tif", (8, 9), "uint8", "type uint8"),
        (
            "dark2.tif",
            (8, 9),
            "uint16",
            r"several series of images, such as a\*.tif and dark\*.tif",
        ),
    ],
)
def test_files_that_are_no_stack_are_refused(folder, pixels, name, shape, dtype, reason):
    tifffile.imwrite(folder / "a1.tif", pixels((8, 9)))
    tifffile.imwrite(folder / name, pixels(shape, dtype))
    with pytest.raises(gcbd.GCBDError, match=reason):
        gcbd.read(folder, stack=True)


def test_a_folder_is_a_stack_only_on_request(folder):
    with pytest.raises(gcbd.GCBDError, match="stack=True"):
        gcbd.read(folder)
    with pytest.raises(gcbd.GCBDError, match="no numbered images"):
        gcbd.read(folder, stack=True)


@pytest.mark.parametrize(
    ("names", "shape"),
    [
        ("z_-10 z_-4 z_-2", (3,)),
        ("z_-4 z_-2 z_0 z_2", (4,)),
        ("z-4 z-2 z0 z+2", (4,)),
        ("-2 -1 0 1", (4,)),
        ("cell-2 cell-4 cell-10", (3,)),
        ("2024-01-08 2024-01-09 2024-01-10", (3,)),
        ("z_0.25um z_0.5um z_0.75um z_1um z_1.25um", (5,)),
        ("z_0.25um z_0.75um z_1.25um z_1.75um", (4,)),
        ("z_-1.5 z_-1.0 z_-0.5 z_0.0 z_0.5", (5,)),
        ("s1.8 s1.9 s1.10 s1.11", (4,)),
        ("s1.1 s1.2 s2.1 s2.2", (2, 2)),
        ("t1_z-0.5 t1_z0.5 t2_z-0.5 t2_z0.5", (2, 2)),
    ],
)
def test_signs_and_decimals_are_read_where_they_are_meant(folder, names, shape):
    for place, name in enumerate(names.split()):
        np.save(folder / f"{name}.npy", np.full((2, 2), place))
    (image,) = gcbd.read(folder, stack=True)
    assert_array_equal(image.data[..., 0, 0], np.arange(np.prod(shape)).reshape(shape), strict=True)
