"""The peaks of the blocks give the GAN its first events, unless they are stars."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from synthetic import blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.noise.events import Events, hold_sources
from napari_gcbd.noise.generator import Refiner
from napari_gcbd.signal import bands

SHAPE, RATE = (320, 320), 0.004
POINTS = 1.0 * (np.random.default_rng(1).random(SHAPE) < RATE)
NOISE = noisy(np.zeros(SHAPE), 1)


def cut(image):
    blocks = bands.grid(image[None]).reshape(-1, 1, bands.SIZE, bands.SIZE)
    return blocks - blocks.mean((2, 3), keepdims=True)


@pytest.mark.parametrize("size", [7, -7])
@pytest.mark.parametrize("cluster", [(1, 1), (1, 2), (2, 1), (2, 2)])
def test_clusters_are_measured(cluster, size):
    blocks = cut(NOISE + size * ndimage.maximum_filter(POINTS, cluster))
    assert not hold_sources(blocks)
    events, expected = Events.find(blocks), np.zeros((5, 5))
    expected[2 : 2 + cluster[0], 2 : 2 + cluster[1]] = size
    np.testing.assert_allclose(events.shape[0] * events.size_at(RATE / 2), expected, atol=0.6)
    assert len(events.sizes) / events.pixels == pytest.approx(RATE, rel=0.2)


def test_plain_noise_has_no_events():
    assert Events.find(cut(NOISE)) is None


@pytest.mark.parametrize(("width", "peak"), [(0.7, 6), (1.1, 2), (2, 3)])
def test_faint_stars_are_sources(width, peak):
    stars = 2 * np.pi * width**2 * peak * ndimage.gaussian_filter(POINTS, width)
    assert hold_sources(cut(NOISE + stars))


def test_hot_pixels_in_correlated_noise_are_not_sources():
    assert not hold_sources(cut(ndimage.gaussian_filter(3 * NOISE, 0.8) + 15 * POINTS))


def examples_and_blocks(image):
    (found,) = gcbd.extract_blocks(image).sets.values()
    examples, level = found.examples
    return examples * found.profile.sigma(level)[..., None, None], found.noise[found.pure]


def test_far_out_columns_keep_their_strength_in_the_examples():
    rng = np.random.default_rng(2)
    columns = rng.normal(0, 3, SHAPE[1]) * (rng.random(SHAPE[1]) < 0.1)
    examples, blocks = examples_and_blocks(blobs(SHAPE) / 10 + NOISE + columns)
    np.testing.assert_allclose(examples.mean(2), blocks.mean(2), atol=1e-3)  # of each column
    assert examples.var() > 0.95 * blocks.var()


@pytest.mark.parametrize("width", [0.6, 0.9])
def test_a_crowd_of_narrow_stars_is_scaled_down_in_the_examples(width):
    rng = np.random.default_rng(2)
    peaks = (3 + 3 * rng.pareto(1.2, SHAPE)) * (rng.random(SHAPE) < 0.01)
    stars = 2 * np.pi * width**2 * ndimage.gaussian_filter(peaks, width)
    examples, blocks = examples_and_blocks(NOISE + stars)
    assert examples.var() < 0.8 * blocks.var()


def test_events_that_were_forgone_cannot_grow_back():
    refiner = Refiner(1)
    refiner.forgo_events()
    fields, level = torch.zeros(4, 3, 20, 20), torch.zeros(4, 1, 16, 16)
    refiner(fields, level, RandomSource(0)).sum().backward()
    assert not refiner.event_sizes.grad.any()
