"""Noise that changes across an image is read there, or taken from a map that agrees with it."""

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage
from synthetic import BASE, blobs, gain_db, noisy, not_yet, rms

import napari_gcbd as gcbd

SHAPE = (192, 192)
Y, X = np.indices(SHAPE)
SKY = blobs(SHAPE, width=1.5)


def best_blur(image, clean):
    blurs = (ndimage.gaussian_filter(image, width) for width in (0.5, 0.7, 1, 1.4, 2, 3))
    return max(gain_db(blur, image, clean) for blur in blurs)


def test_a_noisier_quadrant_is_denoised_as_if_the_noise_were_even():
    quadrant = (Y < 96) & (X >= 96)
    image = noisy(SKY, np.where(quadrant, 10, 5))
    result = gcbd.denoise(image, preset=BASE)
    for part, sigma in ((quadrant, 10), (~quadrant, 5)):
        even = gcbd.denoise(noisy(SKY, sigma), preset=BASE)
        assert rms((result - SKY)[part]) < 10 ** (1 / 20) * rms((even - SKY)[part])


def test_a_model_of_even_noise_follows_a_vignette_and_tiles_leave_no_seam(white_model):
    clean = blobs((96, 520))
    sigma = np.geomspace(4, 30, 520)
    image = noisy(clean, sigma)
    result = white_model.apply(image, check="off")
    for part in (np.s_[:, :130], np.s_[:, -130:]):
        assert gain_db(result[part], image[part], clean[part]) > 9
    tiled = white_model.apply(image, check="off", tile=128)
    assert np.abs((tiled - result) / sigma).max() < 0.01


def test_small_bright_cells_get_their_own_noise():
    rng = np.random.default_rng(0)
    discs = [np.hypot(Y - y, X - x) < rng.uniform(3, 7) for y, x in rng.uniform(0, 192, (36, 2))]
    clean = 3 + 30 * ndimage.gaussian_filter(1.0 * np.any(discs, axis=0), 1)
    counts = 1.0 * rng.poisson(clean)
    stabilised = (gcbd.denoise(2 * np.sqrt(counts + 3 / 8), preset=BASE) / 2) ** 2 - 1 / 8
    result = gcbd.denoise(counts, preset=BASE)
    assert gain_db(result, counts, clean) > gain_db(stabilised, counts, clean) - 1


def test_noise_with_the_shape_of_a_beam_is_removed_better_than_by_a_blur():
    noise = ndimage.gaussian_filter(noisy(np.zeros(SHAPE)), 1.4)
    image = SKY + 5 * noise / noise.std()
    assert gain_db(gcbd.denoise(image, preset=BASE), image, SKY) > best_blur(image, SKY)


STRIPES = np.where(X % 24 < 6, 16.0, 1.0)  # too narrow to be read well


@pytest.mark.parametrize("factor", [1, 1e-30])
def test_a_variance_map_is_used_up_to_a_factor(white_model, factor, capsys):
    image = noisy(SKY, 5 * np.sqrt(STRIPES))
    blind, told = (
        white_model.apply(image, variance=v, check="off") for v in (None, factor * STRIPES)
    )
    assert gain_db(told, blind, SKY) > 0.5
    assert "variance" not in capsys.readouterr().err


def test_a_map_of_weights_leaves_shot_noise_to_the_curve():
    clean = 4 + 3 * (blobs(SHAPE, width=6) - 100)
    image = np.random.default_rng(0).poisson(clean / STRIPES) * STRIPES
    model = gcbd.fit(np.random.default_rng(1).poisson(clean), preset=BASE)
    whole, weights = (
        model.apply(image, variance=v, check="off") for v in (clean * STRIPES, STRIPES)
    )
    assert gain_db(weights, image, clean) > gain_db(whole, image, clean) - 0.5


@pytest.mark.parametrize("wrong", [1 / STRIPES, STRIPES.T, np.exp(X / 50)])
def test_a_map_that_disagrees_with_the_image_is_not_believed(white_model, wrong, capsys):
    image = noisy(SKY, np.where(X < 96, 20, 10))
    result = white_model.apply(image, variance=wrong, check="off")
    assert "does not agree with the image's noise" in capsys.readouterr().err
    np.testing.assert_array_equal(result, white_model.apply(image, check="off"))


def test_a_fits_files_own_errors_and_flags_are_used(white_model, tmp_path):
    image, flags = noisy(SKY, 5 * np.sqrt(STRIPES)), (X == 100).astype(np.int16)
    planes = {"SCI": image - 1500 * flags, "ERR": np.sqrt(STRIPES), "DQ": flags}
    hdus = [fits.ImageHDU(data, name=name) for name, data in planes.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "frame.fits")
    (frame,) = gcbd.read(tmp_path / "frame.fits")
    result = white_model.apply(frame, check="off")
    np.testing.assert_array_equal(result[:, 100], planes["SCI"][:, 100])
    unflagged = white_model.apply(image, variance=STRIPES, check="off")
    assert rms((result - SKY)[X != 100]) < 1.05 * rms(unflagged - SKY)


def test_many_small_planes_are_fitted():
    clean = np.stack([blobs((30, 30), seed) for seed in range(40)])
    image = noisy(clean)
    assert gain_db(gcbd.denoise(image, "ZYX", preset=BASE, neighbours="off"), image, clean) > 9
    with pytest.raises(gcbd.GCBDError, match="1,024 pixels between them"):
        gcbd.fit(image[0])


@not_yet("-0.17 dB, since a map is averaged over 25 pixels")
@pytest.mark.parametrize("least", [0, 0.5])
def test_a_map_that_changes_from_pixel_to_pixel_gains(least):
    image = noisy(SKY, sigma := np.where(X % 8 == 0, 15.0, 3))
    blind, told = (gcbd.denoise(image, variance=v, preset=BASE) for v in (None, sigma**2))
    assert gain_db(told, blind, SKY) > least


def test_a_map_that_changes_from_pixel_to_pixel_is_believed_and_its_inverse_is_not(capsys):
    sigma = np.where(X % 8 == 0, 15.0, 3)
    image = noisy(SKY, sigma)
    blind, told = (gcbd.denoise(image, variance=v, preset=BASE) for v in (None, sigma**2))
    assert "does not agree" not in capsys.readouterr().err
    assert not np.array_equal(told, blind)
    assert gain_db(told, image, SKY) > best_blur(image, SKY)
    np.testing.assert_array_equal(gcbd.denoise(image, variance=sigma**-2, preset=BASE), blind)
    assert "does not agree" in capsys.readouterr().err
