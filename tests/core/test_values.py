"""Units, types, bad pixels and awkward noise."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, blobs, gain_db, noisy, rms, sigma_at

import napari_gcbd as gcbd


@pytest.mark.parametrize("shape", [(97, 131), (65, 64), (128, 16), (7, 7), (1, 200), (1, 1)])
def test_a_model_applies_at_any_size(white_model, shape):
    image = noisy(np.full(shape, 100.0))
    result = white_model.apply(image)
    assert result.shape == shape
    assert rms(result - 100) <= rms(image - 100) * (0.3 if min(shape) > 8 else 1 + 1e-6)


def test_fitting_works_from_32_pixels():
    image = noisy(np.full((32, 32), 100.0))
    recipe = gcbd.Recipe(gan_steps=20, tuning_steps=3, safeguard=False)
    assert gain_db(gcbd.denoise(image, preset=recipe), image, 100) > 8


def test_units_do_not_matter():
    clean = blobs()
    image = noisy(clean).round()
    gains = []
    for gain, offset, dtype in [
        (1e-6, 0, "f4"),
        (1 / 255, 0, "f8"),
        (1, 10_000, "u2"),
        (1, -100, "i2"),
        (1e-25, 0, "f4"),
    ]:
        result = gcbd.denoise((image * gain + offset).astype(dtype), preset=BASE)
        gains.append(gain_db((result.astype(float) - offset) / gain, image, clean))
    assert min(gains) > 10
    assert np.ptp(gains) < 0.05


@pytest.mark.parametrize("background", [0.5, 0.03])
def test_dark_integers_keep_their_mean(background):
    image = np.random.default_rng(0).poisson(background + (blobs((128, 128)) - 100)).astype("u2")
    model = gcbd.fit(image, preset=BASE)
    result, dark = model.apply(image), blobs((128, 128)) < 100.001
    assert result.mean() == pytest.approx(image.mean(), rel=0.003)
    assert result[dark].mean() == pytest.approx(image[dark].mean(), abs=0.015)
    assert result[dark].std() < 0.5 * image[dark].std()
    whole = model.apply(image, keep_dtype=True)
    assert whole.dtype == np.uint16
    assert np.abs(whole - result.clip(0)).max() <= 0.5001


@pytest.mark.parametrize(
    ("given", "expected"), [("u1", "f4"), (">i2", "f4"), ("f2", "f4"), ("i4", "f8"), ("f8", "f8")]
)
def test_result_type(white_model, given, expected):
    image = noisy(blobs((32, 32))).astype(given)
    assert white_model.apply(image).dtype == expected
    assert white_model.apply(image, keep_dtype=True).dtype == image.dtype.newbyteorder("=")


def test_saturation(capsys):
    ramp = np.linspace(0, 2000, 200) * np.ones((160, 1))
    image = noisy(ramp).clip(400, 1600).round().astype("u2")
    blocks = gcbd.extract_blocks(image)
    assert all(place.left >= 32 and place.left + 16 <= 168 for place in blocks.places)
    assert blocks.clipped_share == pytest.approx(0.4, abs=0.03)
    assert "% of the pixels are clipped" in capsys.readouterr().err
    result = gcbd.denoise(image, preset=BASE)
    assert (result[:, :34] == 400).all()
    assert (result[:, -34:] == 1600).all()
    assert gain_db(*(a[:, 50:150] for a in (result, image, ramp))) > 8


def test_a_small_saturated_star_stays_saturated(white_model):
    y, x = np.indices((64, 64)) - 32
    image = noisy(100 + 20_000 * np.exp(-(y**2 + x**2) / 4)).clip(max=4095)
    assert 9 <= (image == 4095).sum() < 49
    assert (white_model.apply(image)[image == 4095] == 4095).all()


@pytest.mark.parametrize(
    ("where", "value"),
    [
        (np.s_[0, 40, 40], np.nan),
        (np.s_[:, :12], np.nan),
        (np.s_[1, 9, 9], np.inf),
        (np.s_[1], np.nan),
    ],
)
def test_bad_pixels_stay_and_do_not_spread(where, value):
    clean = np.stack([blobs()] * 2)
    image = noisy(clean)
    image[where] = value
    good = np.isfinite(image)
    result = gcbd.denoise(image, preset=BASE)
    np.testing.assert_array_equal(result[~good], image[~good])
    assert gain_db(result[good], image[good], clean[good]) > 9


@pytest.mark.parametrize("lazy", [False, True])
def test_masked_pixels_are_ignored_and_stay_masked(lazy):
    image, mask = noisy(blobs()), np.zeros((96, 96), bool)
    mask[20:30, 50:70] = True
    masked = np.ma.masked_array(np.where(mask, 1e9 * image, image), mask)
    result = gcbd.denoise(da.from_array(masked, asarray=False) if lazy else masked, preset=BASE)
    result = result.compute() if lazy else result
    np.testing.assert_array_equal(result.mask, mask)
    assert gain_db(result[~mask], image[~mask], blobs()[~mask]) > 9


@pytest.mark.parametrize("margin", [2, 30])
def test_a_filled_margin_is_not_noise(margin):
    clean = blobs() + 5_000
    image = np.pad(noisy(clean), margin)
    assert sigma_at(gcbd.extract_blocks(image), 5_100) == pytest.approx(10, rel=0.08)
    result = gcbd.denoise(image, preset=BASE)
    inner = np.s_[margin:-margin, margin:-margin]
    assert not result[image == 0].any()
    assert gain_db(result[inner], image[inner], clean) > 9


@pytest.fixture(scope="module")
def lines():
    """Their result, and the power of its error."""
    clean = np.ones((128, 128))
    clean[:, 20::30] = 10
    image = np.random.default_rng(0).poisson(clean).astype(float)
    image[[10, 60, 100], [7, 70, 33]] = 60
    result = gcbd.denoise(image, preset=BASE)
    return result, np.abs(np.fft.fft2(result - clean)) ** 2


def test_no_checkerboard_and_lines_keep_their_contrast(lines):
    result, power = lines
    assert result[:, 20::30].mean() - result[:, 24::30].mean() == pytest.approx(9, rel=0.1)
    around = ndimage.median_filter(power, 9, mode="wrap")
    for nyquist in [(64, 64), (64, 0)]:
        assert power[nyquist] < 10 * around[nyquist]


def test_columns_do_not_alternate(lines):
    _, power = lines
    assert power[0, 64] < 2 * power[0, 32:63].max()  # the lines have harmonics all along this row


@pytest.mark.parametrize(("frames", "most"), [(8, 0.6), (1, 1.0)], ids=["redrawn", "fixed"])
def test_stripes(frames, most):
    clean = np.stack([blobs(seed=seed) for seed in range(8)])
    image = noisy(clean, 5) + np.random.default_rng(1).normal(0, 4, (frames, 96, 1))
    result = gcbd.denoise(image, "TYX", preset=BASE)
    assert rms((result - clean).mean(-1)) < most * rms((image - clean).mean(-1))


@pytest.mark.parametrize("peak", [20, 1_000, 100_000])
def test_stars_keep_their_flux_and_gain_no_ring(white_model, peak):
    radius = np.hypot(*(np.indices((160, 160)) % 32 - 16))
    clean = 100 + 10 * peak * np.exp(-(radius**2) / 4.5)
    image = noisy(clean)
    result = white_model.apply(image)
    aperture, ring = radius <= 5, (radius > 5) & (radius < 9)
    assert (result - 100)[aperture].sum() == pytest.approx((image - 100)[aperture].sum(), rel=0.01)
    assert abs((result - clean)[ring].mean()) < 1.5
