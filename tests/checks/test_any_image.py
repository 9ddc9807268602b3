import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, TINY_PAPER, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.checks.findings import Outcome


def test_each_channel_is_checked_in_its_own_units_and_named_when_it_fails(tmp_path):
    stack = np.stack([noisy(blobs((96, 96)) * np.ones((2, 1, 1)), seed=c) for c in range(2)], 1)
    stack[:, 1] *= 100
    model = gcbd.fit(stack, "TCYX", preset=BASE)
    found = gcbd.report(model, stack, "TCYX")
    assert found.passed, found
    assert 50 < found.channels[1].faintest_flux / found.channels[0].faintest_flux < 200
    stack[:, 1] = ndimage.gaussian_filter(stack[:, 1], (0, 0.7, 0.7))
    assert "Channel 1: " in gcbd.report(model, stack, "TCYX", adapt=False).verdict


def test_colour_is_checked_together_and_alpha_is_left_alone(tmp_path):
    image = noisy(np.repeat(blobs((128, 128))[..., None], 4, -1))
    image[..., 3] = 255
    found = gcbd.report(gcbd.fit(image, preset=BASE), image)
    assert found.passed, found
    found.save(tmp_path / "colour.html")
    assert (found.residual()[..., 3] == 0).all()
    excess = found.excess()
    assert np.isnan(excess[..., 3]).all()
    assert np.isfinite(excess[..., :3]).all()


def lazy_noise(side, read):
    def plane(block_id):
        read.append(block_id)
        return np.random.default_rng(block_id).normal(100, 10, (1, side, side))

    return da.map_blocks(plane, chunks=((1,) * 2000, side, side), meta=np.empty((0, 0, 0)))


def test_a_huge_lazy_movie_is_tested_on_one_stretch_of_frames(model):
    read = []
    found = gcbd.report(model, lazy_noise(40, read), "TYX", fwhm=6)  # too wide to add, and so quick
    assert found.channels[0].gain_db > 20
    assert len(set(read)) < 560  # two tiles and their reach are 392, and the samples 160


def test_a_huge_lazy_stack_is_sampled_and_its_maps_stay_lazy(model):
    read = []
    found = gcbd.report(model, lazy_noise(256, read), "TYX", neighbours="off")
    residual = found.residual()
    assert found.passed, found
    assert len(set(read)) < 32 + 12  # a run of frames, and the samples
    assert residual[7].std().compute() == pytest.approx(10, rel=0.05)


@pytest.fixture(scope="module")
def holed_report(model, image):
    holed = np.where(np.random.default_rng(0).random(image.shape) < 0.005, np.nan, image)[:192]
    holed[:40], holed[:, :40] = np.nan, 0
    return holed, gcbd.report(model, holed)


def test_bad_pixels_and_blank_margins_raise_no_warning(holed_report):
    _, found = holed_report
    assert found.passed, found


def test_bad_pixels_and_blank_margins_are_left_out(holed_report, tmp_path):
    holed, found = holed_report
    found.save(tmp_path / "holed.html")
    np.testing.assert_array_equal(np.isnan(found.standard_error()), np.isnan(holed) | (holed == 0))
    np.testing.assert_array_equal(np.isnan(found.residual()), np.isnan(holed))


@pytest.mark.parametrize("shape", [(1, 9), (20, 20), (40, 48), (3, 700)])
def test_a_tiny_image_is_not_said_to_have_passed(model, shape, tmp_path):
    found = gcbd.report(model, noisy(np.full(shape, 100)), "YX")
    assert found.outcome == Outcome.UNTESTED, found
    assert found.channels[0].faintest_flux is None
    assert found.excess().shape == found.standard_error().shape == shape
    found.save(tmp_path / "tiny.html")


def test_a_constant_image_is_untested_and_one_of_nan_is_refused(model):
    assert "blank" in gcbd.report(model, np.full((64, 64), 7)).verdict
    with pytest.raises(gcbd.GCBDError, match="valid pixel"):
        gcbd.report(model, np.full((64, 64), np.nan))


def test_the_paper_s_recipe_is_checked_too_and_fails_when_barely_trained(tmp_path):
    image = noisy(np.full((96, 96), 100.0))
    found = gcbd.report(gcbd.fit(image, preset=TINY_PAPER), image)
    assert found.outcome >= Outcome.DOUBTFUL
    assert "the generator of the paper's GAN" in found.methods
    assert "from scratch" in found.settings["Denoiser"]
    found.save(tmp_path / "paper.html")


def test_a_loaded_model_gives_the_same_report(model, image, report, tmp_path):
    model.save(tmp_path / "scope.gcbd")
    again = gcbd.report(gcbd.load(tmp_path / "scope.gcbd"), image)
    assert (again.verdict, again.methods) == (report.verdict, report.methods)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"fwhm": 0}, "1 to 12"), ({"offset": np.nan}, "number"), ({"seed": -1}, "seed")],
)
def test_bad_options_are_refused(model, image, options, words):
    with pytest.raises(gcbd.GCBDError, match=words):
        gcbd.report(model, image, **options)


def test_swapped_arguments_and_other_channels_are_refused_and_stop_is_heard(model, image):
    with pytest.raises(gcbd.GCBDError, match="model first"):
        gcbd.report(image, model)
    with pytest.raises(gcbd.GCBDError, match="channels"):
        gcbd.report(model, np.stack([image, image]), "CYX")
    with pytest.raises(gcbd.Cancelled):
        gcbd.report(model, image, stop=lambda: True)
