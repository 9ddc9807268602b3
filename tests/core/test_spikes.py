"""Hot pixels and cosmic rays go, and nothing that only looks like them."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, TINY_PAPER, blobs, noisy, rms

import napari_gcbd as gcbd

SHAPE = (128, 128)


def stars(fwhm, shape=SHAPE, peaks=(60, 3000), count=25, seed=1):
    """On a ground of 100, for noise of sigma 10."""
    rng = np.random.default_rng(seed)
    offsets = (np.arange(n) - rng.uniform(0, n, (count, 1)) for n in shape)
    down, across = (0.5 ** ((2 * offset / fwhm) ** 2) for offset in offsets)
    return 100 + (down.T * np.exp(rng.uniform(*np.log(peaks), count))) @ across


def hot(shape=SHAPE, rate=0.002, seed=2):
    rng = np.random.default_rng(seed)
    return (rng.random(shape) < rate) * np.exp(rng.uniform(np.log(100), np.log(5000), shape))


def left(result, clean, spikes):
    return np.mean((result - clean)[spikes > 0] / spikes[spikes > 0])


def with_notes(run, *arguments, **options):
    updates = []
    result = run(*arguments, progress=updates.append, **options)
    return result, " ".join(update.note for update in updates if update.note)


def test_hot_pixels_go_and_are_counted(white_model):
    clean, spikes = stars(3), hot()
    image = noisy(clean) + spikes
    result, said = with_notes(white_model.apply, image)
    mask = gcbd.find_spikes(image)
    assert left(result, clean, spikes) < 0.1
    assert f"({mask.sum()} pixels) are filled" in said
    assert rms((result - white_model.apply(noisy(clean)))[spikes == 0]) < 1


def test_kept_spikes_are_copied_and_change_no_other_pixel(white_model):
    image = noisy(stars(3)) + hot()
    kept, said = with_notes(white_model.apply, image, spikes="keep")
    mask = gcbd.find_spikes(image)
    assert mask.dtype == bool and mask.any() and "kept, as asked" in said
    np.testing.assert_array_equal(kept != white_model.apply(image), mask)
    np.testing.assert_array_equal(kept[mask], image[mask])


def test_strength_blends_spikes_too(white_model):
    image = noisy(stars(3)) + hot()
    np.testing.assert_array_equal(white_model.apply(image, strength=0), image)
    half = (image + white_model.apply(image)) / 2
    np.testing.assert_allclose(white_model.apply(image, strength=0.5), half)


def test_tracks_and_clusters_are_found_at_the_edges_too():
    spikes, along = np.zeros(SHAPE), np.arange(20)
    spikes[30 + along // 3, 40 + along] = np.random.default_rng(0).uniform(100, 900, 20)
    spikes[90:92, 20:22] = spikes[-1, 60] = spikes[60:75, 100] = 400
    mask = gcbd.find_spikes(noisy(blobs(SHAPE)) + spikes)
    assert mask[spikes > 0].all() and mask.sum() < 1.2 * np.count_nonzero(spikes)


def test_a_trail_and_the_bleed_of_a_saturated_star_are_no_tracks():
    clean = stars(3)
    clean[20] += 300
    clean[78:83, 58:63] = clean[65:95, 60] = 6000
    assert not gcbd.find_spikes(noisy(clean)).any()


@pytest.mark.parametrize("fwhm", [0.8, 1.0, 1.2, 1.6, 2, 3])
@pytest.mark.parametrize("peaks", [(40, 200), (60, 3000)])
def test_no_star_is_a_spike(fwhm, peaks):
    for seed in range(3):
        clean = stars(fwhm, peaks=peaks, count=50, seed=seed) + blobs(SHAPE)
        assert not gcbd.find_spikes(noisy(clean, seed=seed)).any()


@pytest.mark.parametrize(
    ("clean", "reason"), [(stars(1.1), "as sharp as a pixel"), (100, "nothing wider")]
)
def test_in_doubt_nothing_goes_and_the_note_says_why(white_model, clean, reason):
    spikes = hot(rate=0.001)
    image = noisy(clean + spikes)
    result, said = with_notes(white_model.apply, image)
    assert reason in said and not gcbd.find_spikes(image).any()
    np.testing.assert_array_equal(result, white_model.apply(image, spikes="keep"))
    assert result.max() == pytest.approx(image.max(), rel=0.02)


@pytest.mark.parametrize("ground", [0.002, 0.02, 1])
@pytest.mark.parametrize("peak", [0.5, 5])
def test_single_photons_are_no_spikes(ground, peak):
    rng = np.random.default_rng(0)
    photons = rng.poisson(ground + blobs(SHAPE, peak=peak) - 100)
    for image in photons, noisy(photons, 0.1), noisy(rng.gamma(photons), 0.03):
        assert not gcbd.find_spikes(image).any()


def test_a_ray_is_found_among_amplified_photons():
    rng = np.random.default_rng(0)
    image = noisy(rng.gamma(rng.poisson(0.05 + blobs(SHAPE, peak=5) - 100)), 0.03)
    image[50, 50] += 200
    mask = gcbd.find_spikes(image)
    assert mask[50, 50] and mask.sum() == mask[49:52, 49:52].sum()


def test_spikes_of_both_signs_are_the_tail_of_the_noise():
    rng = np.random.default_rng(0)
    mixture = (rng.random(SHAPE) < 0.1) * rng.uniform(-25, 25, SHAPE)
    assert not gcbd.find_spikes(noisy(blobs(SHAPE), 0.5) + mixture).any()


def test_glints_stay_where_edges_are_as_sharp():
    shapes = ndimage.gaussian_filter(noisy(np.zeros(SHAPE)), 6) > 0
    assert not gcbd.find_spikes(noisy(200 * shapes + hot(rate=0.0003))).any()


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    image = noisy(stars(3)) + hot()
    np.testing.assert_array_equal(gcbd.find_spikes(scale * image + offset), gcbd.find_spikes(image))


def test_flagged_pixels_and_fill_values_are_copied(white_model):
    image, bad = noisy(blobs(SHAPE)), np.zeros(SHAPE, bool)
    image[40, 40:42] = image[80, 80] = 900
    image[80, 81], bad[40, 41] = -1e30, True
    planes = gcbd.Planes(image, bad=bad)
    assert np.argwhere(gcbd.find_spikes(planes)).tolist() == [[40, 40], [80, 80]]
    result = white_model.apply(planes)
    assert (result[40, 41], result[80, 81]) == (900, -1e30)
    assert max(result[40, 40], result[80, 80]) < 200


def test_tiles_and_dask_give_the_same(white_model):
    shape = (40, 400)
    image = noisy(stars(3, shape)) + hot(shape)
    image[20, 190:215] += 500  # across two tiles
    whole, said = with_notes(white_model.apply, image)
    tiled, said_of_tiles = with_notes(white_model.apply, image, tile=200)
    assert said == said_of_tiles and whole[20, 190:215].mean() < 200
    np.testing.assert_allclose(tiled, whole, atol=0.1)
    lazy = white_model.apply(da.from_array(image, (40, 70)), tile=200)
    np.testing.assert_array_equal(lazy.compute(), tiled)


@pytest.mark.parametrize(("axes", "neighbours"), [("ZYX", "off"), ("ZYX", "auto"), ("TYX", "auto")])
def test_a_stack_is_denoised_as_if_it_had_none(white_model, axes, neighbours):
    shape = (16, 48, 48)
    clear = noisy(np.broadcast_to(blobs(shape[1:]), shape)).round().astype("u2")
    spikes = (hot(shape, 0.0005) + hot(shape[1:], seed=3)).astype("u2")
    expected, choice = with_notes(white_model.apply, clear, axes, neighbours=neighbours)
    result, said = with_notes(white_model.apply, clear + spikes, axes, neighbours=neighbours)
    assert choice.removesuffix("Not checked.").strip() in said
    assert left(result, expected, spikes) < 0.1
    assert np.median(np.abs(result - expected)) < 0.2


def test_a_flash_of_the_optics_width_is_no_spike():
    movie = noisy(np.broadcast_to(blobs((64, 64)), (8, 64, 64)))
    movie[3] += stars(2, (64, 64), count=4) - 100
    movie[5, 10, 50] += 500
    assert np.argwhere(gcbd.find_spikes(movie, "TYX")).tolist() == [[5, 10, 50]]


def test_each_channel_and_colour_is_judged_alone():
    spikes = hot()
    image = noisy(np.stack([stars(1.1), stars(3)]) + spikes)
    mask = gcbd.find_spikes(image, "CYX")
    assert not mask[0].any() and mask[1][spikes > 0].mean() > 0.9
    clean, spikes = np.stack([stars(3)] * 3, -1), hot((*SHAPE, 3))
    assert left(gcbd.denoise(noisy(clean) + spikes, preset=BASE), clean, spikes) < 0.1


@pytest.mark.parametrize("colour", [(1, 1, 1, 1), (0.7, 1, 0.3, 0.7), (0.03, 1, 0.03, 0.03)])
def test_a_mosaic_keeps_stars_that_each_site_undersamples(colour):
    def each_site(values):
        return np.tile(np.reshape(values, (2, 2)), (64, 64))

    clean = (stars(2.8) - 100) * each_site(colour) + each_site([500, 300, 200, 500])
    assert not gcbd.find_spikes(gcbd.Planes(noisy(clean), mosaic=True)).any()


def test_a_mosaic_is_filled_from_each_pixels_own_site():
    clean, spikes = stars(3) + np.tile([[500, 300], [200, 500]], (64, 64)), hot()
    result = gcbd.denoise(noisy(clean) + spikes, preset=BASE)
    assert left(result, clean, spikes) < 0.1
    assert np.median(np.abs(result - clean)[spikes > 0]) < 5


def test_the_published_method_knows_no_spikes():
    image = noisy(blobs(SHAPE)) + hot(rate=0.0005)
    result, said = with_notes(gcbd.denoise, image, preset=TINY_PAPER)
    assert gcbd.find_spikes(image).any() and "cosmic" not in said
    np.testing.assert_array_equal(result, gcbd.denoise(image, preset=TINY_PAPER, spikes="keep"))


@pytest.mark.parametrize("spikes", ["remove", "keep"])
def test_the_verdict_counts_no_spike_as_a_source(white_model, spikes):
    image = noisy(stars(3, peaks=(150, 1000))) + ndimage.maximum_filter(hot(), 2)
    assert gcbd.judge(image, white_model.apply(image, spikes=spikes)).passed


def test_the_report_has_them_in_its_residual(white_model):
    image = noisy(stars(3)) + hot()
    report = gcbd.report(white_model, image)
    assert "cosmic rays were filled" in report.methods
    np.testing.assert_allclose(report.residual(), image - white_model.apply(image), atol=1e-3)
