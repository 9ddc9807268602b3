from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import ndimage, stats
from synthetic import BASE, BRIEF, TINY_PAPER, blobs, gain_db, noisy

import napari_gcbd as gcbd

FLAT = np.zeros((200, 310))


@pytest.mark.parametrize("kind", ["gan", "gmm", "blocks"])
def test_each_kind_draws_the_noise_and_trains_a_denoiser(kind):
    """On this noise, "gan" is the moment-matched start."""
    skewed = np.random.default_rng(0).gamma(4, 5, (256, 256)) - 20
    image = blobs((256, 256)) + skewed
    noise = gcbd.train_noise_model(gcbd.extract_blocks(image, preset=BRIEF), kind)
    drawn = noise.sample(FLAT + 100)
    assert drawn.shape == FLAT.shape
    assert drawn.mean() == pytest.approx(0, abs=0.3)
    assert drawn.std() == pytest.approx(10, rel=0.05)
    assert stats.skew(drawn.ravel()) == pytest.approx(1, abs=0.25)
    assert all(0.8 < picture.std() < 1.2 for picture in noise.preview())
    assert gain_db(gcbd.train_denoiser(noise).apply(image), image, blobs((256, 256))) > 9


def photons_shared_along_rows():
    clean = 5 + (blobs((384, 384), width=9) - 100)
    shot = np.random.default_rng(0).poisson(clean) - clean
    return clean + ndimage.convolve1d(shot, [0.2, 0.96, 0.2], axis=1)


def test_the_trained_generator_follows_level_and_direction_and_trains_a_denoiser():
    hot = ndimage.maximum_filter(25.0 * (np.random.default_rng(1).random((384, 384)) < 0.005), 2)
    preset = replace(BRIEF, gan_steps=100, tuning_steps=1)
    image = gcbd.Planes(photons_shared_along_rows() + hot).with_spikes()
    noise = gcbd.train_noise_model(gcbd.extract_blocks(image, preset=preset))
    assert noise.description == "a GAN's generator"
    dark, bright = noise.sample(FLAT + 8), noise.sample(FLAT + 60)
    spread = partial(stats.median_abs_deviation, axis=None)  # which the clusters hardly move
    assert spread(bright) / spread(dark) == pytest.approx((60 / 8) ** 0.5, rel=0.1)
    across, down = (spread(np.diff(dark, axis=axis)) for axis in (1, 0))
    assert across / down == pytest.approx((1 - 0.384) ** 0.5, abs=0.06)
    start = gcbd.train_noise_model(noise.blocks, preset=replace(preset, gan_steps=0))
    assert gcbd.train_denoiser(noise).fingerprint != gcbd.train_denoiser(start).fingerprint


def test_the_gans_start_follows_level_and_direction():
    noise = gcbd.train_noise_model(gcbd.extract_blocks(photons_shared_along_rows(), preset=BASE))
    dark, bright = noise.sample(FLAT + 15), noise.sample(FLAT + 60)
    assert bright.std() / dark.std() == pytest.approx(2, rel=0.1)
    assert np.mean(dark[:, 1:] * dark[:, :-1]) / dark.var() == pytest.approx(0.384, abs=0.06)
    assert np.mean(dark[1:] * dark[:-1]) / dark.var() == pytest.approx(0, abs=0.06)


def test_the_gans_start_keeps_the_correlation_of_colours():
    noise = noisy(np.zeros((128, 128, 3))) + noisy(np.zeros((128, 128, 1)), seed=1)
    drawn = gcbd.train_noise_model(gcbd.extract_blocks(noise, preset=BASE)).sample(0 * noise)
    assert np.corrcoef(drawn.reshape(-1, 3).T)[0, 1] == pytest.approx(0.5, abs=0.07)


def test_the_users_clean_images_are_trained_on():
    noise = gcbd.train_noise_model(gcbd.extract_blocks(noisy(blobs()), preset=BRIEF))
    clean = [blobs((40, 200)), np.stack([blobs()] * 2)]
    assert gcbd.train_denoiser(noise, clean).fingerprint != gcbd.train_denoiser(noise).fingerprint
    with pytest.raises(gcbd.GCBDError, match="blank"):
        gcbd.train_denoiser(noise, [np.zeros((64, 64))])


def test_the_paper_recipe_runs_says_how_long_and_saves(tmp_path):
    image, updates = noisy(np.full((96, 96), 100.0)), []
    model = gcbd.fit(image, preset=TINY_PAPER, progress=updates.append)
    first_step = next(i for i, update in enumerate(updates) if update.loss is not None)
    assert any("in all" in update.note for update in updates[:first_step])
    model.save(tmp_path / "paper.gcbd")
    result = gcbd.load(tmp_path / "paper.gcbd").apply(image)
    np.testing.assert_allclose(result, model.apply(image), atol=1e-4)
    assert not np.array_equal(result, image)


def test_the_paper_recipe_halves_the_squared_error(monkeypatch):
    """With a DnCNN of 4 narrow units, for 150 steps. So short a run varies, hence three."""
    clean = blobs((128, 128), width=8) + np.linspace(0, 100, 128)
    preset = replace(
        TINY_PAPER, d=16, h=8, s_l=8, depth=4, patches_per_epoch=600, batch=8, rate=0.01
    )
    image = noisy(clean)
    results = (gcbd.denoise(image, preset=preset, seed=seed) for seed in range(3))
    assert np.mean([gain_db(result, image, clean) for result in results]) > 3
    monkeypatch.setattr("napari_gcbd.learning.devices.has_bf16", lambda *_: False)
    assert gain_db(gcbd.denoise(image, preset=preset), image, clean) > 3


def test_the_papers_gan_repeats_no_block_in_a_field():
    blocks = gcbd.extract_blocks(noisy(np.full((96, 96), 100.0)), preset=TINY_PAPER)
    drawn = gcbd.train_noise_model(blocks).sample(FLAT)
    assert len(np.unique(drawn)) > 0.9 * drawn.size


def test_the_paper_networks_have_the_published_sizes():
    from torch import nn

    from napari_gcbd.paper.dncnn import DnCNN
    from napari_gcbd.paper.gan import critic, generator

    def filters(network):
        return [
            m.out_channels
            for m in network.modules()
            if isinstance(m, nn.Conv2d | nn.ConvTranspose2d)
        ]

    paper = gcbd.Paper()
    assert filters(generator(1, paper)) == [256, 128, 64, 1]
    assert filters(critic(1, paper)) == [64, 128, 256, 512]
    assert filters(DnCNN(1, paper.depth, paper.filters)) == [64] * 16 + [1]
