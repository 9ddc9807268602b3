"""A grain is removed only where it is surely noise, and two halves measure the noise under it."""

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage, spatial
from synthetic import BASE, blobs, gain_db, noisy, sigma_at

import napari_gcbd as gcbd
from napari_gcbd.signal import bands

SHAPE = (160, 160)


def grain(width, seed, shape=SHAPE):
    field = ndimage.gaussian_filter(noisy(np.zeros(shape), seed=seed), width)
    return field / field.std()


def packed_cells(spacing):
    seeds = np.random.default_rng(0).uniform(0, 160, (160**2 // spacing**2, 2))
    near, far = spatial.cKDTree(seeds).query(np.argwhere(np.ones(SHAPE)), 2)[0].T
    cells = ndimage.gaussian_filter(np.tanh(far - near).reshape(SHAPE), 1)
    return 1000 + 40 * cells / cells.std()


def denoised(image, **options):
    updates = []
    result = gcbd.denoise(image, preset=BASE, progress=updates.append, **options)
    return result, " ".join(update.note for update in updates)


def best_blur(image, clean):
    return max(gain_db(ndimage.gaussian_filter(image, w), image, clean) for w in (0.4, 0.7, 1, 2))


@pytest.mark.parametrize("spacing", [5, 8])
def test_packed_cells_are_kept(spacing):
    clean = packed_cells(spacing)
    image = noisy(clean)
    assert gain_db(denoised(image)[0], image, clean) > best_blur(image, clean)


def test_a_grain_that_is_surely_noise_goes_without_a_question():
    image = blobs(SHAPE) + 10 * grain(0.9, 1)
    result, notes = denoised(image)
    assert gain_db(result, image, blobs(SHAPE)) > best_blur(image, blobs(SHAPE))
    assert "may be specimen" not in notes
    assert not gcbd.extract_blocks(image).in_doubt


def test_the_user_settles_a_grain_and_the_model_still_suits_its_image(tmp_path):
    textured = blobs(SHAPE) + 10 * grain(1.2, 1)
    image = noisy(textured, 3)
    for choice, truth, least in (("specimen", textured, 3), ("noise", blobs(SHAPE), 5)):
        gcbd.fit(image, preset=BASE, grain=choice).save(tmp_path / f"{choice}.gcbd")
        result = gcbd.load(tmp_path / f"{choice}.gcbd").apply(image)
        assert gain_db(result, image, truth) > least


def test_a_grain_that_is_kept_is_not_trained_on():
    updates = []
    gcbd.fit(noisy(packed_cells(5), 3), grain="specimen", progress=updates.append)
    assert all(update.loss is None for update in updates)


def test_an_unknown_choice_of_grain_is_refused():
    for function in (gcbd.denoise, gcbd.fit, gcbd.extract_blocks):
        with pytest.raises(gcbd.GCBDError, match="auto, noise, specimen"):
            function(noisy(blobs()), grain="texture")


def of_halves(first, second):
    return gcbd.Planes((first + second) / 2, difference=(first - second) / 2)


def test_two_halves_tell_a_gaussian_texture_from_gaussian_noise(tmp_path):
    clean = 100 + 20 * grain(1.5, 0)
    deep = of_halves(clean + 14 * grain(0.7, 1), clean + 14 * grain(0.7, 2))
    assert sigma_at(gcbd.extract_blocks(deep), 100) == pytest.approx(14 / 2**0.5, rel=0.08)
    result, notes = denoised(deep)
    assert gain_db(result, deep.data, clean) > best_blur(deep.data, clean)
    assert "difference of the two halves" in notes
    assert "Do not measure" not in notes
    gcbd.fit(deep, preset=BASE).save(tmp_path / "deep.gcbd")
    np.testing.assert_allclose(gcbd.load(tmp_path / "deep.gcbd").apply(deep.data), result, atol=0.1)


@pytest.mark.parametrize(
    "changed", [lambda x: 0.5 * x, lambda x: np.roll(x, 1, 0)], ids=["bleached", "moved"]
)
def test_halves_in_which_the_specimen_changed_are_not_used(changed):
    clean = packed_cells(8)
    deep = of_halves(noisy(clean, 4, seed=1), noisy(changed(clean), 4, seed=2))
    result, notes = denoised(deep)
    assert "moved or faded" in notes
    assert gain_db(result, deep.data, (clean + changed(clean)) / 2) > 0


def test_halves_are_used_where_the_specimen_stood_still():
    clean = packed_cells(8)
    other = np.hstack([np.roll(clean, 1, 0)[:, :40], clean[:, 40:]])
    blocks = gcbd.extract_blocks(of_halves(noisy(clean, 4, seed=1), noisy(other, 4, seed=2)))
    assert sigma_at(blocks, clean.mean()) == pytest.approx(4 / 2**0.5, rel=0.08)
    assert min(place.left for place in blocks.places) >= 32


def test_differences_of_few_photons_do_not_lower_the_reading():
    clean = 1 + (blobs(SHAPE, width=9) - 100) / 10
    counts = 1.0 * np.random.default_rng(0).poisson(clean, (6, *SHAPE))
    for image, variance in ((gcbd.Planes(counts, "ZYX"), 5), (of_halves(*counts[:2]), 2.5)):
        assert sigma_at(gcbd.extract_blocks(image), 5) == pytest.approx(variance**0.5, rel=0.1)


def radio_file(path, pixels, **cards):
    """Its beam has sigmas of 2.2 pixels to the north and 1.3 to the east."""
    beam = {"BMAJ": 2.2 * 2.355e-3, "BMIN": 1.3 * 2.355e-3, "CDELT1": -1e-3, "CDELT2": 1e-3}
    fits.writeto(path, np.float32(pixels), fits.Header(beam | cards))
    return gcbd.read(path)[0]


def test_a_beam_is_read_in_pixels(tmp_path):
    upright = radio_file(tmp_path / "a.fits", np.zeros(SHAPE)).beam
    assert upright == pytest.approx((2.2**2, 0, 1.3**2), abs=0.01)
    # East is to the left, so the major axis runs to higher rows and lower columns.
    turned = radio_file(tmp_path / "b.fits", np.zeros(SHAPE), BPA=45).beam
    assert turned == pytest.approx((3.265, -1.575, 3.265), abs=0.01)
    for number, cards in enumerate(({"BMAJ": 0}, {"BMAJ": "none"}, {"CDELT1": 0})):
        assert radio_file(tmp_path / f"{number}.fits", np.zeros(SHAPE), **cards).beam is None


def test_a_beam_gives_the_spectrum_unless_the_noise_lacks_it(tmp_path):
    points = np.zeros(SHAPE)
    points[20::40, 20::40] = 200
    sky, noise = (
        ndimage.gaussian_filter(points, (2.2, 1.3)),
        grain(np.divide((2.2, 1.3), 2**0.5), 1),
    )
    image = radio_file(tmp_path / "array.fits", sky + noise)
    (profile,) = gcbd.extract_blocks(image).measured.values()
    np.testing.assert_allclose(bands.pool(profile.spectrum), bands.pool(image.beam.spectrum), 0.01)
    assert gain_db(denoised(image)[0], sky + noise, sky) > best_blur(sky + noise, sky) + 5
    (dish,) = gcbd.extract_blocks(
        radio_file(tmp_path / "dish.fits", noisy(sky, 1))
    ).measured.values()
    assert not dish.is_correlated


def test_emission_that_fills_a_map_is_not_taken_for_its_noise(tmp_path):
    sky = ndimage.gaussian_filter(packed_cells(12), (2.2, 1.3))
    pixels = sky + 0.02 * sky.std() * grain(np.divide((2.2, 1.3), 2**0.5), 1)
    result, notes = denoised(radio_file(tmp_path / "full.fits", pixels))
    assert gain_db(result, pixels, sky) > -0.5
    assert "Do not measure" not in notes


def test_edited_blocks_keep_the_choice_of_grain():
    image = noisy(blobs(SHAPE) + 10 * grain(1.2, 1), 3)
    for choice in ("specimen", "noise"):
        blocks = gcbd.extract_blocks(image, grain=choice)
        (profile,) = blocks.edited(range(1, len(blocks))).measured.values()
        assert profile.basis == choice
