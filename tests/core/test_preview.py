import imageio.v3 as iio
import numpy as np
import pytest
from synthetic import blobs, gain_db, noisy, rms

import napari_gcbd as gcbd


@pytest.mark.parametrize("side", [48, 384])  # with blocks that overlap, and without
def test_a_preview_removes_noise_and_keeps_flux(side):
    image = noisy(truth := blobs((side, side))).astype(np.float32)
    rough = gcbd.preview(image)
    assert (rough.shape, rough.dtype) == (image.shape, np.float32)
    assert gain_db(rough, image, truth) > 9
    assert rough.mean() == pytest.approx(image.mean(), rel=1e-3)


def test_gain_and_offset_pass_through():
    image = noisy(blobs())
    assert rms((gcbd.preview(image * 1e-3 - 5) + 5) / 1e-3 - gcbd.preview(image)) < 0.1


def test_each_channel_has_its_own_noise_and_a_blank_one_is_copied():
    truth = blobs()
    image = np.stack([noisy(truth, 3), noisy(truth, 30), np.zeros_like(truth)], axis=1)
    rough = gcbd.preview(image, "YCX")
    assert min(gain_db(rough[:, c], image[:, c], truth) for c in (0, 1)) > 7
    assert not rough[:, 2].any()


def test_colour_and_bad_pixels():
    image = noisy(truth := np.stack([blobs(peak=peak) for peak in (80, 60, 40)], axis=-1))
    image[5, 5] = np.nan
    rough = gcbd.preview(image)
    np.testing.assert_array_equal(np.isnan(rough), np.isnan(image))
    assert gain_db(rough[8:], image[8:], truth[8:]) > 8


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (np.zeros((64, 64)), "No noise was found"),
        (np.full((64, 64), np.nan), "no valid pixel"),
        (noisy(np.zeros((20, 20))), "too small"),
    ],
)
def test_bad_input_is_a_sentence(image, words):
    with pytest.raises(gcbd.GCBDError, match=words):
        gcbd.preview(image)


def test_it_can_be_cancelled():
    with pytest.raises(gcbd.Cancelled):
        gcbd.preview(noisy(blobs()), stop=lambda: True)


def test_a_real_image(shared_data):
    image, truth = (
        iio.imread(shared_data / "pairs" / "fmd" / kind / "Confocal_BPAE_G_4.png").astype(float)
        for kind in ("noisy", "reference")
    )
    assert 20 * np.log10(255 / rms(gcbd.preview(image) - truth)) > 33.4
