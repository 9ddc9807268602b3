import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, gain_db

import napari_gcbd as gcbd
from napari_gcbd import samples
from napari_gcbd.denoiser import scenes

GAIN, READ_NOISE, OFFSET = 4.0, 6.0, 100.0


@pytest.fixture(scope="module")
def camera():
    """Filaments on a mottled, sloping background: the truth, a frame, its result and its report."""
    rng = np.random.default_rng(0)
    filaments = scenes.through_optics(rng, scenes.filaments(rng, 256), blur=1.2)
    texture = 1 + ndimage.gaussian_filter(rng.standard_normal((256, 256)), 3)
    photons = np.linspace(1, 25, 256) * texture + 30 * filaments
    frame = OFFSET + GAIN * rng.poisson(photons) + rng.normal(0, READ_NOISE, photons.shape)
    model = gcbd.fit(frame, preset=BASE)
    found = gcbd.report(model, frame, offset=OFFSET)
    return OFFSET + GAIN * photons, frame, model.apply(frame), found


def test_the_gain_in_db_is_near_the_truth(camera):
    truth, frame, result, found = camera
    assert found.channels[0].gain_db == pytest.approx(gain_db(result, frame, truth), abs=1.5)


def test_a_camera_s_gain_and_read_noise_are_found_and_even_noise_has_none(camera, report):
    detector = camera[3].channels[0].detector
    assert detector.gain == pytest.approx(GAIN, rel=0.1)
    assert detector.read_noise == pytest.approx(READ_NOISE, rel=0.25)
    assert report.channels[0].detector is None


def test_the_95_percent_interval_covers_the_truth_in_the_dark_and_in_the_bright(camera):
    truth, _, result, found = camera
    covered = np.abs(result - truth) <= 1.96 * found.standard_error()
    assert 0.9 <= covered[truth <= np.quantile(truth, 0.25)].mean() <= 0.98
    assert 0.9 <= covered[truth >= np.quantile(truth, 0.9)].mean() <= 0.98


def test_the_residual_is_the_input_less_the_result(camera):
    _, frame, result, found = camera
    np.testing.assert_allclose(found.residual(), frame - result, atol=1e-9)


def test_real_sources_at_the_faintest_trusted_flux_keep_it(model, report):
    flux, width = report.channels[0].faintest_flux, 3 / 2.355
    rng = np.random.default_rng(1)
    centres = np.indices((8, 8)).reshape(2, -1) * 64 + rng.uniform(24, 40, (2, 64))
    stars = samples._points(centres, np.full(64, flux / (2 * np.pi * width**2)), 512, width)
    image = 100 + stars + rng.normal(0, 10, stars.shape)
    apertures = stars > 0.002 * stars.max()
    kept = (model.apply(image) - 100)[apertures].sum() / (image - 100)[apertures].sum()
    assert kept == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("name", ["fmd/noisy/WideField_BPAE_R_4*", "cafos/noisy/*", "eb3/noisy/*"])
def test_good_results_on_real_images_raise_no_alarm(shared_data, name):
    image = iio.imread(next((shared_data / "pairs").glob(name)))[-384:, -384:]
    found = gcbd.report(gcbd.fit(image, preset=BASE), image)
    assert found.passed, found
