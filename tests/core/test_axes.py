import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from synthetic import BASE, blobs, gain_db, noisy, rms

import napari_gcbd as gcbd
from napari_gcbd.arrays.axes import axes_from_names, guess_axes


@pytest.mark.parametrize("axes", ["TYX", "ZYX", None])
def test_each_plane_comes_from_its_own(axes):
    clean = np.stack([blobs(seed=seed) for seed in range(5)])
    result = gcbd.denoise(noisy(clean), axes, preset=BASE)
    assert all(rms(plane - truth) < 3 for plane, truth in zip(result, clean, strict=True))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((6, 64, 64), "QYX"),
        ((6, 64, 64, 1), "QYXQ"),
        ((1, 6, 64, 64, 1), "QQYXQ"),
        ((3, 64, 64), "QYX"),
    ],
)
def test_guessed_axes_are_shown(shape, axes, capsys):
    image = noisy(np.full(shape, 100.0))
    result = gcbd.denoise(image, preset=BASE)
    assert result.shape == shape
    assert gain_db(result, image, 100) > 10
    assert f"axes {axes}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((1, 200), "YX"),
        ((64, 3), "YX"),
        ((64, 64, 3), "YXS"),
        ((2, 64, 64, 4, 1), "QYXSQ"),
        ((1, 1), "YX"),
    ],
)
def test_guesses(shape, axes):
    assert guess_axes(shape) == axes


@pytest.mark.parametrize(
    ("names", "axes"),
    [(("time", "x", "y"), "TXY"), (("a", "b", "channel"), "YXC"), (("-3", "-2", "-1"), "QYX")],
)
def test_axes_from_names(names, axes):
    assert axes_from_names(names, (8, 64, 64)) == axes


@pytest.mark.parametrize("lead", [(2, 5), (1, 5), (2, 1)])
def test_short_axes(lead):
    image = noisy(np.full((*lead, 70, 66), 100.0))
    assert gain_db(gcbd.denoise(image, "TZYX", preset=BASE), image, 100) > 10


def test_each_channel_has_its_own_noise():
    clean = np.stack([blobs(seed=1), 50 * blobs(seed=2)], axis=-1)
    image = noisy(clean, sigma=np.array([5, 800]))
    result = gcbd.denoise(image, "YXC", preset=BASE)
    assert all(gain_db(result[..., c], image[..., c], clean[..., c]) > 9 for c in range(2))


@pytest.mark.parametrize(
    "alpha", [np.full((96, 96), 255), np.indices((96, 96)).sum(0), 255 * (blobs() > 120)]
)
def test_alpha_is_copied_and_changes_nothing(alpha):
    colour = noisy(np.stack([blobs()] * 3, axis=-1)).round()
    result = gcbd.denoise(np.dstack([colour, alpha]), preset=BASE)
    np.testing.assert_array_equal(result[..., 3], alpha)
    np.testing.assert_array_equal(result[..., :3], gcbd.denoise(colour, preset=BASE))


@pytest.mark.parametrize("samples", [2, 3, 4])
def test_real_samples_are_all_denoised(samples):
    clean = np.stack([blobs(seed=s) for s in range(samples)], axis=-1)
    image = noisy(clean)
    result = gcbd.denoise(image, "YXS", preset=BASE)
    assert all(gain_db(result[..., s], image[..., s], clean[..., s]) > 6 for s in range(samples))


def test_grey_saved_as_colour_gives_the_grey_result():
    grey = noisy(blobs())
    result = gcbd.denoise(np.dstack([grey] * 3), preset=BASE)
    np.testing.assert_array_equal(result, np.dstack([gcbd.denoise(grey, preset=BASE)] * 3))


def test_a_blank_colour_is_copied(capsys):
    image = np.dstack([noisy(blobs()), noisy(blobs(), seed=1), np.zeros((96, 96))])
    result = gcbd.denoise(image, preset=BASE)
    assert not result[..., 2].any()
    assert gain_db(result[..., 1], image[..., 1], blobs()) > 9
    assert "colour 2; it is copied" in capsys.readouterr().err


def test_several_images_share_a_model():
    cleans = [blobs((64, 80)), np.stack([blobs((48, 48))] * 2)]
    images = [noisy(clean) for clean in cleans]
    results = gcbd.denoise(images, ["YX", "TYX"], preset=BASE)
    assert all(gain_db(*triple) > 8 for triple in zip(results, images, cleans, strict=True))


def test_every_kind_of_array_gives_the_same(white_model, tmp_path):
    image = noisy(np.stack([blobs()] * 2)).astype(np.float32)
    expected = white_model.apply(image)
    np.save(tmp_path / "image.npy", image)
    kinds = [
        image.astype(">f4"),
        image[:, ::-1].copy()[:, ::-1],
        np.asfortranarray(image),
        np.load(tmp_path / "image.npy", mmap_mode="r"),
        da.from_array(image, chunks=(1, 40, 50)),
        zarr.create_array({}, data=image, chunks=(1, 32, 32)),
        xr.DataArray(image, dims=("time", "y", "x")),
    ]
    for kind in kinds:
        np.testing.assert_array_equal(white_model.apply(kind), expected)
        assert len(gcbd.extract_blocks(kind)) == len(gcbd.extract_blocks(image))


def test_xarray_keeps_its_coordinates(white_model):
    image = xr.DataArray(noisy(blobs())[..., None], dims=("y", "x", "z"), coords={"z": [7.5]})
    result = white_model.apply(image)
    assert result.dims == image.dims
    assert result.z.item() == 7.5


def test_a_pyramid_is_read_at_full_resolution(white_model):
    from napari.layers import Image

    image = noisy(blobs())
    layer = Image([image, image[::2, ::2]], multiscale=True)
    for given in (layer, layer.data):
        np.testing.assert_array_equal(white_model.apply(given), white_model.apply(image))
