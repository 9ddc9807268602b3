"""`fit` trains only where that may pay."""

import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, blobs, crowded_photons, noisy

import napari_gcbd as gcbd
from napari_gcbd.blocks.novelty import novelty

SHAPE = (192, 192)
SHORT = gcbd.Recipe(gan_steps=1, tuning_steps=1)


def hot(rng, rate):
    return 60.0 * (rng.random(SHAPE) < rate)


def jumps(rng):
    return hot(rng, 0.005) - hot(rng, 0.005)


def waves(rng):
    phases = rng.uniform(0, 2 * np.pi, (SHAPE[0], 1))
    return 14 * np.sin(2.25 * np.arange(SHAPE[1]) + phases)


NOISES = {
    "white": (lambda rng, x: noisy(x), ""),
    "photons": (lambda rng, x: rng.poisson(x / 300), ""),
    "amplified photons": (lambda rng, x: noisy(rng.gamma(rng.poisson(x / 100)), 0.1), ""),
    "resampled": (lambda rng, x: x + ndimage.gaussian_filter(noisy(0 * x), 0.5), ""),
    "blurred": (lambda rng, x: x + 3 * ndimage.gaussian_filter(noisy(0 * x), 0.9), ""),
    "hot pixels, which are filled first": (lambda rng, x: noisy(x) + hot(rng, 0.01), ""),
    "jumps": (lambda rng, x: noisy(x) + jumps(rng), "outliers"),
    "clusters": (lambda rng, x: noisy(x) + ndimage.maximum_filter(hot(rng, 0.005), 2), "outliers"),
    "two values": (lambda rng, x: noisy(x, 2) + rng.choice([-10, 10], SHAPE), "outliers"),
    "rows": (lambda rng, x: noisy(x) + rng.normal(0, 8, (SHAPE[0], 1)), "banding"),
    "columns": (lambda rng, x: noisy(x) + rng.normal(0, 8, SHAPE[1]), "banding"),
    "pick-up": (lambda rng, x: noisy(x, 4) + waves(rng), "a pattern"),
}


@pytest.mark.parametrize("name", NOISES)
def test_what_the_base_weights_do_not_know_is_found(name):
    detector, expected = NOISES[name]
    clean = blobs(SHAPE) * np.linspace(0.5, 2, SHAPE[1])  # on one level, no gain can be measured
    (blocks,) = gcbd.extract_blocks(detector(np.random.default_rng(1), clean)).sets.values()
    assert novelty(blocks) == expected


@pytest.mark.parametrize("side", [32, 48, 64])
def test_a_few_blocks_show_nothing_by_chance(side):
    for seed in range(4):
        (blocks,) = gcbd.extract_blocks(noisy(blobs((side, side), seed), seed=seed)).sets.values()
        assert novelty(blocks) == ""


def test_crowded_spots_are_no_outliers():
    (blocks,) = gcbd.extract_blocks(crowded_photons()[0]).sets.values()
    assert novelty(blocks) == ""


def steps_taken(image, axes, preset=SHORT):
    updates = []
    model = gcbd.fit(image, axes, preset=preset, progress=updates.append)
    last = {update.stage: update for update in updates if not update.note}
    assert all(update.done == update.total for update in last.values())
    return [u.stage for u in updates if u.loss is not None], model, updates


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_a_stack_of_ordinary_noise_is_not_trained_on_and_the_user_is_told(axes):
    movie = noisy(np.stack([blobs((64, 64))] * 7))
    steps, model, updates = steps_taken(movie, axes)
    assert not steps
    assert model.fingerprint == gcbd.fit(movie, axes, preset=BASE).fingerprint
    assert sum("needs no training" in update.note for update in updates) == 1


def test_only_the_channel_with_odd_noise_is_trained_on():
    image = noisy(np.stack([blobs(SHAPE), blobs(SHAPE) + jumps(np.random.default_rng(1))]))
    assert steps_taken(image, "CYX")[0] == ["noise", "denoiser"]
