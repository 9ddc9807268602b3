"""The result shows nothing that is not there. `benchmarks/invention.py` has larger scenes."""

import numpy as np
import pytest
from scipy import ndimage, signal
from synthetic import BASE, noisy, rms

import napari_gcbd as gcbd


def detail(error, width):
    return error - ndimage.gaussian_filter(error, width, axes=(0, 1))


def test_noise_alone_gains_hardly_a_spot(white_model):
    error = white_model.apply(noisy(np.full((640, 640), 100.0), seed=3)) - 100
    assert ndimage.label(np.abs(error) > 3)[1] <= 12 * error.size / 1e6


def test_dim_tissue_gains_no_lines():
    rng = np.random.default_rng(4)
    clean = 2 + ndimage.gaussian_filter(rng.normal(0, 3.7, (256, 256)), 3.5)
    noise = signal.lfilter([0.8], [1, -0.35], rng.poisson(clean) - clean)
    fine = detail(gcbd.denoise(clean + noise, preset=BASE) - clean, 1.5) / noise.std()
    for line in (np.ones((1, 17)), np.ones((17, 1)), np.eye(17), np.eye(17)[::-1]):
        assert np.abs(ndimage.convolve(fine, line / 17)).max() < 0.1


@pytest.fixture(scope="module")
def round_stars(white_model):
    """The distance from a star of S/N 20, and the error there in sigmas."""
    radius = np.hypot(*(np.indices((256, 256)) % 32 - 15.7))
    clean = 100 + 83 * np.exp(-(radius**2) / 3.7)
    return radius, (white_model.apply(noisy(clean), check="off", verdict=False) - clean) / 10


def test_stars_have_no_collar(round_stars):
    radius, error = round_stars
    assert rms(error[(radius >= 4) & (radius <= 7)]) < 0.12


def test_stars_sprout_no_tails(round_stars):
    radius, error = round_stars
    assert np.mean(np.abs(error[radius > 10]) > 0.2) < 0.001


def test_the_sky_of_a_colour_stack_gains_no_worms():
    white = noisy(np.zeros((192, 192, 3)), seed=5)
    colours = [ndimage.gaussian_filter(white[..., c], w) for c, w in enumerate((0.9, 0.6, 0.9))]
    noise = np.stack([own / own.std() for own in colours], -1)
    assert rms(detail(gcbd.denoise(100 + noise, preset=BASE), 4)) < 0.03


def test_faint_white_stars_stay_white_in_a_raw_mosaic():
    y, x = np.indices((257, 255))
    stars = np.exp(-(np.hypot(y % 32 - 15.3, x % 32 - 16.1) ** 2) / 12.5)
    green = y % 2 == x % 2
    image = noisy(100 + 22 * stars * np.where(green, 1, 0.6))
    result = gcbd.denoise(gcbd.Planes(image, mosaic=True), preset=BASE)
    kept = [
        np.sum((result - 100) * w) / np.sum((image - 100) * w)
        for w in (stars * green, stars * ~green)
    ]
    assert kept[1] > 0.9 * kept[0] > 0.7
