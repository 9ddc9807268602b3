"""One plan gives one result, however its tiles are cut and driven; and does nothing twice."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd import pipeline
from napari_gcbd.model import model as applying

UNTRAINED = gcbd.Recipe(gan_steps=0, tuning_steps=0)


@pytest.mark.parametrize("axes", ["ZYX", "YZX"])
def test_tiles_of_several_planes_agree_with_single_ones(white_model, axes):
    stack = noisy(np.stack([blobs((40, 48))] * 9))
    stack = np.ma.masked_array(stack, stack > 180).transpose(["ZYX".index(a) for a in axes])
    single, plan = (white_model.plan(stack, axes, neighbours="Z") for _ in range(2))
    chunks = tuple(4 if a == "Z" else n for a, n in zip(axes, stack.shape, strict=True))
    plan.grid = replace(plan.grid, chunks=chunks)
    assert len(plan.grid) == 3
    expected = single.result()
    assert_allclose(plan.result(), expected, atol=1e-3)
    assert_array_equal((lazy := plan.lazy().compute()).mask, stack.mask)
    assert_allclose(lazy, expected, atol=1e-3)


def test_strength_is_a_plain_blend(white_model):
    image = noisy(blobs((48, 48)))
    whole = white_model.apply(image)
    assert_array_equal(white_model.apply(image, strength=0), image.astype(whole.dtype))
    lazy = white_model.apply(da.from_array(image), strength=0.7)
    assert_allclose(lazy.compute(), 0.3 * image + 0.7 * whole, atol=1e-3)


def test_a_list_is_measured_once(monkeypatch):
    calls = []

    def logged(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: calls.append(name) or function(*a, **k))

    for name in ("extract_blocks", "survey", "surveys"):
        logged(pipeline, name)
    logged(applying, "survey")
    gcbd.denoise(list(noisy(np.stack([blobs((96, 96))] * 3))), preset=UNTRAINED)
    assert calls == ["extract_blocks", "survey", "survey", "survey"]


def test_a_list_may_mix_grey_and_colour_and_hold_an_image_twice():
    grey, colour = noisy(blobs((64, 64))), noisy(np.dstack([blobs((64, 64))] * 3))
    twice = gcbd.Planes(grey)
    results = gcbd.denoise([twice, colour, twice], preset=UNTRAINED)
    assert_array_equal(results[0], results[2])
    assert_array_equal(results[1], gcbd.denoise(colour, preset=UNTRAINED))
