import imagecodecs
import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import napari_gcbd as gcbd


@pytest.mark.parametrize(("shape", "axes"), [((16, 24), "YX"), ((16, 24, 3), "YXS")])
def test_jpeg(tmp_path, pixels, shape, axes, lazy):
    PIL.Image.fromarray(pixels(shape, "uint8")).save(tmp_path / "a.JPG", subsampling=0)
    (image,) = gcbd.read(tmp_path / "a.JPG", lazy=lazy)
    assert (image.axes, len(image.notes)) == (axes, 1)
    assert_allclose(image.data, imagecodecs.imread(tmp_path / "a.JPG").astype(int), atol=2)


def test_a_jpeg_of_inks_is_refused(tmp_path):
    PIL.Image.new("CMYK", (8, 8)).save(tmp_path / "a.jpg")
    with pytest.raises(gcbd.GCBDError, match="CMYK"):
        gcbd.read(tmp_path / "a.jpg")


@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, pixels, order, lazy):
    data = np.array(pixels((2, 8, 9), ">f4"), order=order)
    np.save(tmp_path / "a.npy", data)
    (image,) = gcbd.read(tmp_path / "a.npy", lazy=lazy)
    assert image.axes == "QYX"
    assert_array_equal(image.data[1:, 2:, :5], data[1:, 2:, :5])


@pytest.mark.parametrize("array", [np.arange(9), np.full((3, 3), "a"), np.full((3, 3), None)])
def test_an_npy_file_without_pixels_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(gcbd.GCBDError, match=r"no image|Python objects"):
        gcbd.read(tmp_path / "a.npy")
