"""A result and its verdict depend on neither units, a few absurd pixels, nor the front end."""

from functools import cache

import dask.array as da
import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from napari.components import ViewerModel
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import BASE, blobs, gain_db, noisy
from typer.testing import CliRunner

import napari_gcbd as gcbd
from napari_gcbd.model.plan import Plan
from napari_gcbd.plugin.blending import blends
from napari_gcbd.plugin.sources import VERDICT, Source
from napari_gcbd.shell.cli import app
from napari_gcbd.stacks.windows import FEWEST_FRAMES

SIGMA, CLEAN = 10, blobs((72, 80), peak=150)
PLANES = {"YX": (), "ZYX": (3,), "TYX": (FEWEST_FRAMES,)}
FRONT_ENDS = "fit", "apply", "dask", "shell", "napari"


@cache
def reference(axes):
    """An image that lacks a few pixels, its model, its result and its verdict."""
    image = noisy(np.broadcast_to(CLEAN, (*PLANES[axes], *CLEAN.shape)), SIGMA)
    image.flat[np.random.default_rng(1).integers(image.size, size=4)] = np.nan
    model, good = gcbd.fit(image, axes, preset=BASE), ~np.isnan(image)
    result = model.apply(image, axes, verdict=False)
    assert gain_db((result - CLEAN)[good], (image - CLEAN)[good], 0) > 10
    assert bool(model.plan(image, axes).borrowing.windows) == (axes == "TYX")
    return image, model, result, str(model.plan(image, axes).verdict(result))


def denoised(front_end, image, axes, model, folder, done):
    """The result and its verdict."""
    said = []
    if front_end == "fit":
        return gcbd.denoise(image, axes, preset=BASE, progress=said.append), said[-1].note
    if front_end == "apply":
        return model.apply(image, axes, progress=said.append), said[-1].note
    if front_end == "dask":
        result = model.apply(da.from_array(image), axes).compute()
        return result, str(model.plan(da.from_array(image), axes).verdict(result))
    if front_end == "napari":
        layer = (viewer := ViewerModel()).add_image(image, contrast_limits=(0, 1))
        result = done(gcbd.in_background(model.apply, layer, axes, viewer=viewer))
        return result.data, result.metadata[VERDICT]
    model.save(folder / "a.gcbd")
    gcbd.write(folder / "a.h5", gcbd.Image(image, axes))
    files = [str(folder / name) for name in ("a.gcbd", "a.h5", "b.h5")]
    assert CliRunner().invoke(app, ["apply", *files[:2], "-o", files[2]]).exit_code == 0
    (result,) = gcbd.read(files[2])
    return result.data, result.provenance.verdict


@pytest.mark.parametrize("axes", PLANES)
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    front_end=st.sampled_from(FRONT_ENDS),
    decades=st.floats(-60, 60),
    offset=st.floats(-1e9, 1e9),
    absurdity=st.floats(-40, -3) | st.floats(7, 40),  # decades of sigma, below or above
)
@example(front_end="fit", decades=37, offset=0, absurdity=-3)
@example(front_end="apply", decades=0, offset=1e8, absurdity=30)
@example(front_end="dask", decades=-46, offset=-1e4, absurdity=-30)
@example(front_end="shell", decades=-46, offset=0, absurdity=7)
@example(front_end="napari", decades=20, offset=-1e8, absurdity=-9)
def test_one_result_and_verdict(
    tmp_path_factory, done, axes, front_end, decades, offset, absurdity
):
    image, model, expected, verdict = reference(axes)
    absurd, scale = np.isnan(image), 10.0**decades
    fill = np.sign(absurdity) * SIGMA * 10.0 ** abs(absurdity)
    image = (np.where(absurd, fill, image) + offset) * scale
    result, said = denoised(front_end, image, axes, model, tmp_path_factory.mktemp("files"), done)
    assert_array_equal(result[absurd], image[absurd])
    # A saved model finds the image's units from its noise, and not exactly.
    assert_allclose((result / scale - offset)[~absurd], expected[~absurd], 0, 0.05 * SIGMA)
    assert said == verdict and verdict.startswith("Checks passed")


def test_napari_cuts_the_tiles_that_python_and_the_shell_do(viewer, model, until, monkeypatch):
    """A movie's result depends on them. Nothing is computed."""
    movie, grids = noisy(np.full((FEWEST_FRAMES, 16, 1024), 100.0), 5), []

    def give_up(plan, box):
        grids.append(plan.grid)
        raise gcbd.Cancelled

    monkeypatch.setattr(Plan, "compute", give_up)
    layer = viewer.add_image(movie)
    job = gcbd.in_background(model.apply, layer, "TYX", neighbours="T", viewer=viewer)
    until(lambda: job.state != "running")
    assert grids == [model.plan(movie, "TYX", neighbours="T").grid]


def test_the_axes_on_screen_are_those_of_the_viewer_that_is_named(viewer, model, done):
    image = noisy(np.full((20, 24, 2), 100.0), 5)
    layer = viewer.add_image(image)
    viewer.dims.order = (2, 0, 1)
    result = done(gcbd.in_background(model.apply, layer, viewer=viewer))
    assert result.metadata["axes"] == "YXQ"
    assert_array_equal(result.data, model.apply(image, "YXQ"))


def test_a_mask_layer_with_fewer_axes_goes_by_their_names(viewer):
    image = viewer.add_image(np.zeros((2, 2, 8, 9)), axis_labels=list("tzyx"))
    mask = viewer.add_image(np.arange(144).reshape(2, 8, 9), axis_labels=list("tyx"))
    bad = Source.of(image, bad=mask).planes.bad
    assert_array_equal(bad[np.s_[0:2, 1:2, 0:8, 0:9]][:, 0], mask.data)


def test_a_strength_of_zero_keeps_every_digit_of_64_bit_integers():
    image = 2**60 + np.arange(12).reshape(3, 4)
    assert_array_equal(blends([image], [image + 5000], "YX", 0)[0], image, strict=True)
