"""Masks and variances go by the names of their axes."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from synthetic import noisy

import napari_gcbd as gcbd

VALUES = np.arange(1.0, 28).reshape(3, 3, 3)  # every side alike, so that shapes tell nothing


def on_image(given, axes, image=None):
    image = np.zeros((3,) * len(axes)) if image is None else image
    planes, whole = gcbd.Planes(image, axes, bad=given, variance=given), (slice(0, 3),) * len(axes)
    assert_array_equal(planes.bad[whole], planes.variance[whole])
    return planes.bad[whole]


@pytest.mark.parametrize(
    ("given", "axes", "expected"),
    [
        (gcbd.Image(VALUES[0], "YX"), "TXY", VALUES[0].T),
        (gcbd.Image(VALUES, "CYX"), "CZYX", VALUES[:, None]),
        (gcbd.Image(VALUES, "XTY"), "TYXS", VALUES.transpose(1, 2, 0)[..., None]),
        (gcbd.Image(VALUES, "QYX"), "TZXY", VALUES.transpose(0, 2, 1)),
        (gcbd.Image(VALUES, "ZYX"), "TYX", VALUES),
        (gcbd.Image(VALUES[None, None, :1], "TCZYX"), "XY", VALUES[0].T),
        (xr.DataArray(VALUES[0], dims=("x", "y")), "TYX", VALUES[0].T),
        (xr.DataArray(VALUES[0, 0], dims="time"), "TYX", VALUES[0, 0, :, None, None]),
        (xr.DataArray(VALUES[0]), "TXY", VALUES[0]),
        (VALUES[0], "TXY", VALUES[0]),
    ],
)
def test_a_map_lies_along_the_axes_that_it_names(given, axes, expected):
    assert_array_equal(on_image(given, axes), np.broadcast_to(expected, (3,) * len(axes)))


def test_two_xarrays_share_any_names():
    image = xr.DataArray(np.zeros((3, 3)), dims=("lat", "lon"))
    given = xr.DataArray(VALUES[0], dims=("lon", "lat"))
    assert_array_equal(on_image(given, "YX", image), VALUES[0].T)


@pytest.mark.parametrize(("shape", "letters"), [((3, 3, 3), "CYX"), ((3, 4), "YX")])
def test_a_map_with_no_one_place_is_refused(shape, letters):
    with pytest.raises(gcbd.GCBDError, match=f"Its axes are {letters}, and the image's TZXY"):
        gcbd.Planes(np.zeros((3, 3, 3, 4)), "TZXY", bad=gcbd.Image(np.ones(shape), letters))


@pytest.mark.parametrize("kind", [np.asarray, da.from_array])
def test_the_named_pixels_are_the_ones_that_are_copied(white_model, kind):
    movie, mask = noisy(np.full((2, 40, 24), 100.0)), np.zeros((1, 24, 40), bool)
    mask[0, 3, 5:30] = True
    planes = gcbd.Planes(kind(movie), "TXY", bad=gcbd.Image(mask, "ZYX"))
    result = np.asarray(white_model.apply(planes, neighbours="off", tile=16))
    assert_array_equal(result == movie, np.broadcast_to(mask[0].T, movie.shape))


def test_a_bare_zarr_that_names_no_axes_lies_as_it_is_stored(tmp_path):
    zarr.save_array(tmp_path / "map.zarr", VALUES[0])
    (given,) = gcbd.read(tmp_path / "map.zarr")
    assert_array_equal(on_image(given, "TXY"), np.broadcast_to(VALUES[0], (3, 3, 3)))
