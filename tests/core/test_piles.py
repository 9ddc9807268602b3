"""Small planes that borrow nothing are denoised together, and each gets its own result."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic import BASE, blobs, noisy, rms

import napari_gcbd as gcbd

ALONE = {"neighbours": "off", "check": "off"}


def awkward_planes():
    planes = noisy(np.stack([blobs((40, 44), seed) for seed in range(10)]))
    planes[1] = np.nan
    planes[2, :20] = 0
    planes[3, 5:9, 5:9] = np.nan
    planes[4] += 15 * np.sin(np.add.outer(0.9 * np.arange(40), 1.3 * np.arange(44)))
    planes[5] = noisy(blobs((40, 44)), 30)
    planes[6, 20, 20] += 1e6
    return planes


def test_each_plane_of_a_pile_gets_what_it_would_alone(white_model):
    planes = awkward_planes()
    plan = white_model.plan(planes, "TYX", **ALONE)
    assert len(plan.grid) == 1
    alone = [p if np.isnan(p).all() else white_model.apply(p, **ALONE) for p in planes]
    assert_allclose(plan.result(), alone, atol=0.01, rtol=1e-6)
    lazy = white_model.apply(da.from_array(planes, (8, 20, 20)), "TYX", **ALONE)
    assert_allclose(lazy, alone, atol=0.01, rtol=1e-6)


def test_colour_planes_do_too():
    planes = noisy(np.stack([blobs((40, 44), seed) for seed in range(24)], -1), seed=1)
    planes = np.stack(np.split(planes, 8, -1)) * (1, 2, 3)
    planes[3, 5:9, 5:9, 1] = np.nan
    model = gcbd.fit(planes, "TYXS", preset=BASE)
    alone = [model.apply(plane, "YXS", **ALONE) for plane in planes]
    assert_allclose(model.apply(planes, "TYXS", **ALONE), alone, atol=0.03)


@pytest.mark.parametrize("axes", ["TZYX", "CTYX", "YXTZ"])
def test_a_pile_lies_along_any_axis_but_the_channels(axes):
    sides = {"Y": 32, "X": 36, "T": 9, "Z": 2, "C": 2}
    planes = noisy(np.full([sides[letter] for letter in axes], 100.0))
    model = gcbd.fit(planes, axes, preset=BASE)
    piled, single = (model.plan(planes, axes, tile=tile, **ALONE) for tile in (1024, 64))
    assert (len(piled.grid), len(single.grid)) == (2, 18)
    assert_allclose(piled.result(), single.result(), atol=0.01)


def test_a_plane_whose_gain_has_changed_is_followed_within_a_pile(white_model):
    planes = noisy(np.stack([blobs((64, 64), seed) for seed in range(9)]))
    planes[5] *= 3
    piled, single = (
        white_model.plan(planes, "TYX", neighbours="off", tile=tile) for tile in (1024, 64)
    )
    assert_allclose(piled.result(), single.result(), atol=0.03)
    assert len(piled.grid) == 1
    assert rms(piled.result()[5] - 3 * blobs((64, 64), 5)) < 10
