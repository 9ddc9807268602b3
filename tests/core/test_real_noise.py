"""The presets as they ship, on real frames with references."""

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from synthetic import BASE, gain_db, noisy, not_yet

import napari_gcbd as gcbd


def frame(shared_data, name):
    """The noisy frame, its reference, and the decibels that the best Gaussian blur gives."""
    folder = shared_data / "pairs" / "fmd"
    image, reference = (iio.imread(folder / k / name).astype(float) for k in ("noisy", "reference"))
    blurs = (ndimage.gaussian_filter(image, width) for width in np.geomspace(0.5, 7, 12))
    return image, reference, max(gain_db(blur, image, reference) for blur in blurs)


def test_standard_beats_any_blur_on_photon_counts(shared_data):
    image, reference, blur = frame(shared_data, "Confocal_MICE_4.png")
    assert gain_db(gcbd.denoise(image), image, reference) > blur + 0.5


def wide_field_gains(shared_data):
    """Of the best blur, the base weights and `quick`."""
    image, reference, blur = frame(shared_data, "WideField_BPAE_B_4.png")
    results = (gcbd.denoise(image, preset=preset) for preset in (BASE, "quick"))
    return blur, *(gain_db(result, image, reference) for result in results)


def test_a_wide_field_cameras_noise_needs_no_training(shared_data):
    """Fine-tuning the weights of format 5 on this frame gave 8.76 dB."""
    blur, base, quick = wide_field_gains(shared_data)
    assert min(base, quick) > max(blur, 8.76)


@not_yet("0.04 dB less")
def test_quick_is_as_good_on_a_wide_field_camera(shared_data):
    _, base, quick = wide_field_gains(shared_data)
    assert quick > base - 0.02


def test_a_grain_that_much_of_a_photograph_lacks_is_left(shared_data):
    path = sorted((shared_data / "clean" / "train400").glob("*.png"))[205]  # coarse fibres
    clean = iio.imread(path).astype(float)
    image = noisy(clean, 2.5)
    assert gain_db(gcbd.denoise(image, preset=BASE), image, clean) > -0.1


def test_tomographic_streaks_are_not_taken_for_texture(shared_data):
    folder = shared_data / "pairs" / "neutron_ct"
    image, reference = (
        gcbd.read(next((folder / k).iterdir()))[0].data for k in ("noisy", "reference")
    )
    blurs = (ndimage.gaussian_filter(image, width) for width in np.geomspace(0.5, 7, 12))
    blur = max(gain_db(blurred, image, reference) for blurred in blurs)
    assert gain_db(gcbd.denoise(image, preset=BASE), image, reference) > blur
