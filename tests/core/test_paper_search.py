"""The paper's search sums cells once, and must find what a loop over its equations finds."""

from itertools import product

import numpy as np
import pytest

import napari_gcbd as gcbd
from napari_gcbd.paper.blocks import smooth_corners

PAPER = gcbd.Paper()


def scene(shape, samples=1):
    """Noise whose level and strength change across the image, so that each equation decides."""
    y, x = np.indices(shape)
    noise = np.random.default_rng(0).standard_normal((samples, *shape))
    return 100 + 40 * np.tanh((x - 150) / 20) + (4 + 3 * (y > 180)) * noise


def plain_loop(values, settings):
    d, h, found = settings.d, settings.h, []
    tops, lefts = (sorted({*range(0, n - d, settings.s_g), n - d}) for n in values.shape[1:])
    for top, left in product(tops, lefts):
        if all(
            abs(q.mean() - p.mean()) <= settings.mu * p.mean()
            and abs(q.var() - p.var()) <= settings.gamma * p.var()
            for p in values[:, top : top + d, left : left + d].astype(float)
            for y, x in product(range(0, d - h + 1, settings.s_l), repeat=2)
            for q in [p[y : y + h, x : x + h]]
        ):
            found.append([top, left])
    assert 0 < len(found) < len(tops) * len(lefts)
    return found


@pytest.mark.parametrize("shape", [(256, 320), (257, 320), (256, 335), (281, 303), (64, 400)])
def test_any_size(shape):
    values = scene(shape)
    assert smooth_corners(values, PAPER).tolist() == plain_loop(values, PAPER)


@pytest.mark.parametrize(
    "settings",
    [
        gcbd.Paper(s_l=8, gamma=0.3),
        gcbd.Paper(d=32, h=8, s_g=12, s_l=6, gamma=0.45),
        gcbd.Paper(h=15, s_g=31, s_l=23),
        gcbd.Paper(d=48, s_g=80, mu=0.02),
    ],
)
def test_any_settings(settings):
    values = scene((230, 301))
    assert smooth_corners(values, settings).tolist() == plain_loop(values, settings)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 1e11,
        lambda x: x + 1e11 * (np.arange(320) >= 224),
        lambda x: x * 1e-20,
        lambda x: x - 100,
        lambda x: (x + 1e6).astype(np.float32),
        lambda x: (x + 60_000).astype(np.uint16),
    ],
    ids=["offset", "offset in a part", "tiny", "partly negative", "float32", "uint16"],
)
def test_any_values(change):
    values = change(scene((256, 320)))
    assert smooth_corners(values, PAPER).tolist() == plain_loop(values, PAPER)


def test_every_colour_must_be_smooth():
    values = scene((256, 320), samples=3)
    assert smooth_corners(values, PAPER).tolist() == plain_loop(values, PAPER)


@pytest.mark.parametrize("values", [np.full((1, 128, 128), 0.1), scene((63, 200))])
def test_a_constant_or_small_image_has_none(values):
    assert smooth_corners(values, PAPER).shape == (0, 2)


def test_blocks_are_the_patches_less_their_means_and_avoid_bad_pixels():
    values = scene((281, 335))
    values[0, 40, 40] = np.nan
    values[0, 100:107, 260:267] = 140
    masked = np.where(values == 140, np.nan, values)
    (found,) = gcbd.extract_blocks(values[0], preset="paper").sets.values()
    assert [[place.top, place.left] for place in found.places] == plain_loop(masked, PAPER)
    for place, noise, level in zip(found.places, found.noise, found.level, strict=True):
        patch = found.units.convert(values)[:, place.top :, place.left :][:, :64, :64]
        np.testing.assert_allclose(level, patch.mean())
        np.testing.assert_allclose(noise, patch - patch.mean(), atol=1e-7)
