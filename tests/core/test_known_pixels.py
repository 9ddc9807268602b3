"""A known variance and known bad pixels reach the denoiser, on every path."""

import dask.array as da
import numpy as np
import pytest
import zarr
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd

AS_IT_IS = {"check": "off", "neighbours": "off"}
RNG = np.random.default_rng(0)


@pytest.fixture
def variance_as_noise(monkeypatch):
    """So that a result shows which variance each pixel was given."""

    def variance_of(stretch):
        return np.stack([stretch.variance(plane) for plane in stretch.wanted])

    monkeypatch.setattr("napari_gcbd.model.tile.noise_in", variance_of)


@pytest.mark.parametrize("shape", [(2, 31, 451), (31, 451), (2, 1, 1), (451,)], ids=str)
@pytest.mark.parametrize("mosaic", [False, True])
@pytest.mark.usefixtures("variance_as_noise")
def test_each_tile_gets_its_variance(white_model, shape, mosaic):
    image, variance = RNG.normal(size=(2, 31, 451)), RNG.uniform(1, 2, shape)
    stored = zarr.create_array({}, data=variance)
    for data, own in (
        (image, stored),
        (image, da.from_array(variance)),
        (da.from_array(image), stored),
    ):
        planes = gcbd.Planes(data, "TYX", mosaic=mosaic)
        result = white_model.apply(planes, variance=own, tile=200, **AS_IT_IS)
        np.testing.assert_allclose(result, image - variance)


def test_one_planes_variance_serves_every_colour_and_is_nan_where_unknown():
    variance = np.ma.masked_equal([[1.0, 0, -1, np.inf, 9]] * 6, 9)
    planes = gcbd.Planes(np.zeros((6, 5, 3)), variance=variance)
    found = planes.read_variance(gcbd.Region(0, (), 0, 0, 2, 5))
    np.testing.assert_array_equal(found, np.broadcast_to([1] + [np.nan] * 4, (3, 2, 5)))
    assert gcbd.Planes(np.zeros((6, 5))).read_variance(gcbd.Region(0, (), 0, 0, 2, 5)) is None


@pytest.mark.parametrize(
    ("variance", "words"),
    [
        (np.ones((64, 63)), "has shape"),
        (np.ones((2, 64, 64)), "has shape"),
        (-np.ones((64, 64)), "above zero"),
        (np.full((64, 64), np.nan), "above zero"),
        (np.ones((64, 64), complex), "real numbers"),
        ("variance.fits", "file name"),
    ],
)
def test_a_wrong_variance_is_refused_before_work(white_model, variance, words):
    image = noisy(blobs((64, 64)))
    for function in (gcbd.denoise, gcbd.preview, white_model.apply):
        with pytest.raises(gcbd.GCBDError, match=words):
            function(image, variance=variance, progress=pytest.fail)
    with pytest.raises(gcbd.GCBDError, match=words):
        white_model.match(image, variance=variance)
    with pytest.raises(gcbd.GCBDError, match=words):
        gcbd.report(white_model, image, variance=variance)


@pytest.mark.usefixtures("variance_as_noise")
def test_a_list_takes_a_variance_for_each():
    images = [noisy(blobs((64, 64)), seed=seed) for seed in (0, 1)]
    results = gcbd.denoise(images, variance=[np.ones(64), np.full(64, 3)], preset=BASE)
    np.testing.assert_allclose(results, [images[0] - 1, images[1] - 3])
    with pytest.raises(gcbd.GCBDError, match="2 images but 1 variances"):
        gcbd.denoise(images, variance=[np.ones(64)])


def test_flagged_pixels_behave_as_masked_ones(white_model):
    image, bad = noisy(blobs((96, 96))), np.zeros((96, 96), bool)
    image[:, 40], bad[:, 40] = -3000, True
    masked, flagged = np.ma.masked_array(image, bad), gcbd.Image(image, "YX", bad=bad)
    expected = gcbd.denoise(masked, preset=BASE).data
    result = gcbd.denoise(flagged, preset=BASE)
    assert type(result) is np.ndarray and (result[:, 40] == -3000).all()
    np.testing.assert_array_equal(result, expected)
    lazy = white_model.apply(gcbd.Image(da.from_array(image), "YX", bad=bad)).compute()
    assert type(lazy) is np.ndarray
    np.testing.assert_array_equal(lazy, white_model.apply(masked).data)
    assert gcbd.report(white_model, flagged).verdict == gcbd.report(white_model, masked).verdict
