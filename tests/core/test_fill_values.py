"""Numbers that stand for "no data" are masked as they are read, and light never is."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import blobs, noisy

import napari_gcbd as gcbd

Y, X = np.indices((64, 72))
IMAGE = noisy(blobs(Y.shape))
PLACES = {
    "a pixel": (Y == 30) & (X == 41),
    "a corner": (Y == 0) & (X == 71),
    "a patch": (abs(Y - 9) < 2) & (abs(X - 20) < 3),
    "part of a column": (Y > 40) & (X == 5),
    "most of the image": X + Y > 50,
    "scattered": np.random.default_rng(0).random(Y.shape) < 0.1,
}


def masked(image, axes=None):
    planes = gcbd.Planes(image, axes)
    return np.ma.getmaskarray(planes.fetch(tuple(slice(0, n) for n in planes.shape)))


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("f4", -1e30),
        ("f4", 9.96921e36),
        ("f4", -9999),
        ("f8", np.finfo("f8").min),
        (">i2", -32768),
        ("u4", 2**32 - 1),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_fill_value_is_masked_and_nothing_else(place, dtype, fill):
    image = IMAGE.astype(dtype)
    image[PLACES[place]] = fill
    assert_array_equal(masked(image), PLACES[place])


@pytest.mark.parametrize(
    "image",
    [
        IMAGE + 1e10 * np.exp(-((Y - 30) ** 2 + (X - 40) ** 2) / 0.6),
        IMAGE - 1e6 * np.exp(-((Y - 30) ** 2 + (X - 40) ** 2) / 3),
        np.where(PLACES["a pixel"], 65535, IMAGE / 10).astype("u2"),
        np.where(PLACES["a pixel"], 0, 240 + IMAGE / 20).astype("u1"),
        np.stack([IMAGE, IMAGE + 1e5, IMAGE + 1e5]),
        np.random.default_rng(0).poisson(0.01, Y.shape),
        IMAGE * 1e30 - 1e33,
    ],
    ids=["star", "negative star", "hot", "dead", "dark frame", "photons", "huge"],
)
def test_light_and_a_detectors_faults_are_no_fill_values(image):
    assert not masked(image).any()


@pytest.mark.parametrize("axes", ["CYXS", "SYCX"])
def test_each_channel_and_colour_has_its_own_scale(axes):
    image = IMAGE[..., None] * np.array([[1, 1e-9, 1], [1e12, 1, 1e5]])[:, None, None]
    expected = np.zeros(image.shape, bool)
    image[:, 5, 6], expected[:, 5, 6] = -9999, [[True, True, True], [False, True, False]]
    order = ["CYXS".index(letter) for letter in axes]
    assert_array_equal(masked(image.transpose(order), axes), expected.transpose(order))


def test_fill_values_do_not_hide_a_mosaic():
    image = IMAGE + 4000 * (Y % 2) * (X % 2)
    image[PLACES["scattered"]] = -9999
    assert gcbd.Planes(image).is_mosaic
    assert_array_equal(masked(image), PLACES["scattered"])


@pytest.mark.parametrize("lazy", [False, True])
def test_they_are_copied_and_count_as_nan_does_in_any_tile(white_model, lazy):
    stack = np.stack([IMAGE, IMAGE[::-1]])
    where = np.stack([PLACES["scattered"], PLACES["a patch"]])
    expected = white_model.apply(np.where(where, np.nan, stack), neighbours="off")
    stack[where] = expected[where] = -1e30
    result = white_model.apply(da.from_array(stack) if lazy else stack, neighbours="off", tile=40)
    result = result.compute() if lazy else result
    assert not np.ma.isMaskedArray(result)
    assert_allclose(result, expected, rtol=0, atol=1e-3)


def test_a_result_is_judged_as_it_is(white_model):
    """Beside its own small steps, a dead pixel that it keeps would pass for a fill value."""
    image = np.where(PLACES["a pixel"], -1500, IMAGE)
    result = np.where(PLACES["a pixel"], -1500, noisy(blobs(Y.shape), 1))
    assert "lacks pixels" not in str(gcbd.judge(image, result))
