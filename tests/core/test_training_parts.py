from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.denoiser.crop_pool import CropPool
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.learning.devices import CPU
from napari_gcbd.learning.optimisers import Fused
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.noise.sampler import BareBlocks
from napari_gcbd.presets import PRESETS


def test_crops_are_every_turn_of_every_window_with_planes_together():
    rng = np.random.default_rng(0)
    images = [rng.random((7, *shape), "f4") for shape in ((4, 5), (6, 4), (3, 4))]
    whole = [*images[:2], np.pad(images[2], ((0, 0), (0, 1), (0, 0)), "reflect")]
    expected = {
        np.rot90(image[:, y : y + 4, x : x + 4], turns, (1, 2))[..., ::way].tobytes()
        for image in whole
        for y, x in np.ndindex(image.shape[1] - 3, image.shape[2] - 3)
        for turns in range(4)
        for way in (1, -1)
    }
    crops = CropPool(images, CPU).crops(1000, 4, RandomSource(0)).numpy()
    assert {crop.tobytes() for crop in crops} == expected


def test_noise_of_any_shape_has_the_curves_strength():
    noise = gcbd.train_noise_model(gcbd.extract_blocks(noisy(blobs()), preset=BASE))
    ((channel, blocks),) = noise.blocks.sets.items()
    pairs = Pairs(blocks.profile, noise.samplers[channel], 0, CPU, (BareBlocks.of(blocks), 0.15))
    clean = torch.zeros(84, 1, 37, 96)
    first, second = pairs.noise_for(clean), pairs.noise_for(clean)
    assert first.std() * blocks.profile.units.scale[0] == pytest.approx(10, rel=0.05)
    assert abs((first * second).mean()) < 0.02 * first.var()


def test_seeds_that_differ_only_in_their_upper_half_differ():
    assert RandomSource(1).normal() != RandomSource(1 + 2**32).normal()


@pytest.mark.parametrize(
    ("kind", "how"),
    [(torch.optim.Adam, {}), (torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.1})],
)
def test_making_an_optimisers_state_early_changes_no_step(kind, how):
    ours = torch.nn.Conv2d(2, 3, 3)
    theirs, random = deepcopy(ours), RandomSource(0)
    fused, reference = Fused(kind, ours.parameters(), **how), kind(theirs.parameters(), 0.1, **how)
    assert len(fused.state_dict()) == 2
    for _ in range(3):
        image = random.normal(4, 2, 5, 5)
        for network in (ours, theirs):
            network.zero_grad()
            network(image).square().mean().backward()
        fused.step(torch.tensor(0.1))
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-7, rtol=1e-6)


@pytest.mark.parametrize("preset", ["quick", "standard", "thorough"])
def test_training_that_gains_nothing_is_undone_in_every_preset(preset):
    image = noisy(blobs((96, 96)))
    recipe = replace(PRESETS[preset], gan_steps=0, trial_steps=3, views=1)
    model = gcbd.train_denoiser(gcbd.train_noise_model(gcbd.extract_blocks(image, preset=recipe)))
    untrained = gcbd.fit(image, preset=replace(BASE, network=recipe.network))
    assert model.fingerprint == untrained.fingerprint


def test_a_cameras_correlated_colour_noise_is_not_trained_on():
    grain = ndimage.gaussian_filter(noisy(np.zeros((96, 96, 3)), 30), (0.9, 0.9, 0))
    image, updates = blobs(width=8)[..., None] + grain, []
    model = gcbd.fit(image, preset=gcbd.Recipe(gan_steps=0), progress=updates.append)
    assert model.fingerprint == gcbd.fit(image, preset=BASE).fingerprint
    assert all(update.loss is None for update in updates)
