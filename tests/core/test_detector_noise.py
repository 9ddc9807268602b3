"""Noises with structure are learned whole, and scenes that resemble them are not."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from synthetic import BASE, blobs, gain_db, noisy, not_yet, rms, sigma_at

import napari_gcbd as gcbd
from napari_gcbd.denoiser.views import SHIFTED, TURNED

SHAPE = (384, 384)
GAN_ALONE = gcbd.Recipe(tuning_steps=0)


def learned(image, preset=GAN_ALONE):
    return gcbd.train_noise_model(gcbd.extract_blocks(image, preset=preset))


def share_in_squares(noise):
    """Of the pixels that are far up, those in a whole 2×2 square of such."""
    high = noise > 25
    return ndimage.binary_opening(high, np.ones((2, 2))).sum() / high.sum()


def test_the_gan_learns_clusters_that_its_start_misses(white_model, tmp_path):
    hot = ndimage.maximum_filter(60.0 * (np.random.default_rng(1).random(SHAPE) < 0.005), 2)
    image, flat = noisy(blobs(SHAPE), 8) + hot, np.full(SHAPE, 100.0)
    image = gcbd.Planes(image).with_spikes()  # as where the specimen is too sharp to fill them
    assert share_in_squares(learned(image, BASE).sample(flat)) < 0.2
    blocks = gcbd.extract_blocks(image, preset=gcbd.Recipe(gan_steps=100, tuning_steps=0))
    models = [gcbd.train_noise_model(blocks, seed=seed) for seed in range(5)]
    shares = [share_in_squares(model.sample(flat[:-1])) for model in models]
    assert sum(share > 0.5 for share in shares) >= 4, shares
    noise = models[np.argmax(shares)]
    drawn = noise.sample(flat[:-1])
    assert abs(drawn.mean()) < 0.02 * drawn.std()
    gcbd.train_denoiser(noise).save(tmp_path / "clusters.gcbd")
    (loaded,), (own,) = (
        m.samplers.values() for m in (gcbd.load(tmp_path / "clusters.gcbd"), noise)
    )
    draws = [s.draw(np.ones((1, 1, 21, 30), "f4"), np.random.default_rng(0)) for s in (loaded, own)]
    np.testing.assert_allclose(*draws, atol=1e-5)


def test_faint_stars_are_not_learned_as_noise():
    rng, grid = np.random.default_rng(0), np.arange(512)[:, None]
    rows, columns = (
        np.exp(-0.5 * ((grid - at) / 1.06) ** 2) for at in rng.uniform(0, 512, (2, 1750))
    )
    stars = rows * np.exp(rng.uniform(0.4, 2.5, 1750)) @ columns.T
    drawn = learned(noisy(stars, 1)).sample(np.zeros(SHAPE))
    assert stats.skew(ndimage.gaussian_filter(drawn, 1).ravel()) < 0.3


def test_training_ends_early_on_plain_noise_and_the_bar_still_fills():
    updates, recipe = [], gcbd.Recipe(gan_steps=500, tuning_steps=500, trial_steps=2)
    blocks = gcbd.extract_blocks(noisy(blobs((256, 256))), preset=recipe)
    noise = gcbd.train_noise_model(blocks, progress=updates.append)
    gcbd.train_denoiser(noise, progress=updates.append)
    for stage in ("noise", "denoiser"):
        counted = [u for u in updates if u.stage == stage and not u.note]
        assert 2 <= len(counted) < 130
        assert counted[-1].done == counted[-1].total == 500


@pytest.mark.parametrize("axis", [0, 1])
def test_banding_is_measured_whole(axis):
    lines = np.random.default_rng(2).normal(0, 8, (SHAPE[0], 1)).swapaxes(0, axis)
    blocks = gcbd.extract_blocks(noisy(blobs(SHAPE), 8) + lines)
    assert sigma_at(blocks, 100) == pytest.approx(np.hypot(8, 8), rel=0.08)


def test_demosaiced_noise_is_measured_whole():
    green = np.indices(SHAPE).sum(0) % 2 * noisy(np.zeros(SHAPE))
    noise = noisy(ndimage.convolve(green, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4), 1, 1)
    blocks = gcbd.extract_blocks(blobs(SHAPE) + noise)
    assert sigma_at(blocks, 100) == pytest.approx(noise.std(), rel=0.08)


@pytest.fixture(scope="module")
def spikes_over_shading():
    """The spikes, and the noise that is learned from them."""
    rng = np.random.default_rng(0)
    spikes = (rng.random(SHAPE) < 0.1) * rng.uniform(-25, 25, SHAPE)
    shading = ndimage.gaussian_filter(rng.normal(0, 30, SHAPE), 6)
    return spikes, learned(shading + noisy(spikes, 0.1), BASE).sample(np.zeros(SHAPE))


def test_shading_under_spikes_is_not_learned(spikes_over_shading):
    assert np.median(np.abs(spikes_over_shading[1])) < 0.35


@not_yet("12% less")
def test_noise_that_is_all_spikes_is_measured_whole(spikes_over_shading):
    spikes, drawn = spikes_over_shading
    assert drawn.std() == pytest.approx(spikes.std(), rel=0.06)


def test_a_cameras_colour_blotches_are_removed():
    clean = blobs((256, 256), width=8)[..., None] * [1, 0.7, 0.5]
    grain = ndimage.gaussian_filter(noisy(np.zeros((256, 256, 1))), (0.7, 0.7, 0))
    blotches = ndimage.gaussian_filter(noisy(0 * clean, 20, seed=1), (2, 2, 0))
    image = clean + grain + blotches
    result = gcbd.denoise(image, preset=BASE)
    assert rms((result - clean) @ [1, 0, -1]) < 0.5 * rms((image - clean) @ [1, 0, -1])
    assert gain_db(result, image, clean) > 6


def test_texture_that_is_missing_in_places_is_kept():
    texture = ndimage.gaussian_filter(noisy(np.zeros((256, 256)), 60, seed=1), 0.8)
    strength = ndimage.gaussian_filter(noisy(np.zeros((256, 256)), seed=2), 8)
    clean = 100 + texture * np.exp(0.4 * strength / strength.std())
    image = noisy(clean, 1)
    assert gain_db(gcbd.denoise(image, preset=BASE), image, clean) > -0.1


def test_more_views_denoise_better_and_tiles_still_agree(in_float32):
    clean = blobs((301, 299), width=2)
    image, recipe = noisy(clean), gcbd.Recipe(gan_steps=0, tuning_steps=0, views=4)
    model = gcbd.fit(image, preset=recipe)
    result = model.apply(image)
    assert rms(result - clean) < rms(gcbd.denoise(image, preset=BASE) - clean)
    np.testing.assert_allclose(model.apply(image, tile=160), result, atol=1e-3)
    with pytest.raises(gcbd.GCBDError, match="at most 8"):
        gcbd.Recipe(views=9)


@pytest.mark.parametrize("view", TURNED)
def test_a_view_is_undone(view):
    planes = torch.arange(2.0 * 13 * 21).view(2, 13, 21)
    assert view.undone(view.of(planes), 13, 21).equal(planes)


@pytest.mark.parametrize(("along_rows", "views"), [(0, TURNED), (0.7, SHIFTED)])
def test_views_turn_only_where_the_noise_has_no_direction(along_rows, views):
    noise = ndimage.gaussian_filter(noisy(np.zeros((192, 192))), (0, along_rows))
    model = gcbd.fit(blobs(noise.shape) + noise, preset=replace(BASE, views=8))
    assert [denoiser.views for denoiser in model.denoisers.values()] == [views]


@pytest.fixture(scope="module")
def errors_of_one_view_and_four():
    clean = np.stack([blobs((72, 101), width=2)] * 4)
    results = (gcbd.denoise(noisy(clean), "ZYX", preset=replace(BASE, views=n)) for n in (1, 4))
    return [result - clean for result in results]


@not_yet("0.5% more error, since shifted views mirror the noise at the border")
def test_turned_views_serve_a_stack_that_is_not_square(errors_of_one_view_and_four):
    one, four = errors_of_one_view_and_four
    assert rms(four) < rms(one)


def test_turned_views_of_a_stack_are_turned_back(errors_of_one_view_and_four):
    one, four = errors_of_one_view_and_four
    assert 0 < rms(four - one) < rms(one)
