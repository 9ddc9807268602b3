"""The denoised layer: where it lies, how it fills in, and what it is until then."""

import copy

import dask.array as da
import numpy as np
import pytest
from napari_builtins.io import napari_write_image

import napari_gcbd as gcbd
from napari_gcbd.plugin import stages, storage, writer


def test_result_lies_over_its_source_and_a_second_run_keeps_the_first(viewer, model, noisy, done):
    affine = np.eye(4)
    affine[1, 3] = 7
    source = viewer.add_image(
        noisy(3, 40, 50),
        name="cells",
        scale=(2, 0.1, 0.1),
        translate=(4, -3, 5),
        rotate=30,
        shear=(0, 0, 0.2),
        affine=affine,
        units=("um", "um", "um"),
        axis_labels=("z", "y", "x"),
        colormap="green",
    )
    first = done(stages.apply(viewer, model, source))
    kept = first.data.copy()
    second = done(stages.apply(viewer, model, source))
    assert list(viewer.layers) == [source, first, second]
    assert first.name == "cells denoised" != second.name
    assert not np.shares_memory(first.data, second.data)
    np.testing.assert_array_equal(first.data, kept)
    for layer in (first, second):
        for corner in ((0, 0, 0), (2, 39, 0), (1, 0, 49), (2, 39, 49)):
            np.testing.assert_allclose(layer.data_to_world(corner), source.data_to_world(corner))
        assert (layer.units, layer.axis_labels) == (source.units, source.axis_labels)
        assert (layer.colormap.name, layer.metadata["axes"]) == ("green", "ZYX")
        assert layer.contrast_limits == source.contrast_limits


@pytest.mark.parametrize("axes", ["TYX", "YXT", "XTY"])
def test_values_are_those_of_the_core(viewer, model, noisy, done, gate, axes):
    gate.allow(100)
    data = noisy(*({"T": 2, "Y": 70, "X": 50}[letter] for letter in axes))
    result = done(stages.apply(viewer, model, viewer.add_image(data), axes, tile=48))
    assert len(gate.regions) == 2 * 4  # so there are seams
    assert type(result.data) is np.ndarray
    np.testing.assert_allclose(result.data, model.apply(data, axes), atol=1e-3)


def test_plane_in_view_comes_first_and_the_slider_is_followed(viewer, model, noisy, gate, until):
    source = viewer.add_image(noisy(9, 32, 32), scale=(2, 1, 1), translate=(10, 0, 0))
    viewer.dims.set_current_step(0, 6)
    job = stages.apply(viewer, model, source, "ZYX")
    until(lambda: len(viewer.layers) == 2 and gate.regions)
    viewer.dims.set_current_step(0, 1)
    ticks = []
    job.changed.connect(lambda: ticks.append(1))
    until(lambda: ticks)
    gate.allow(9)
    until(lambda: job.state == "done")
    assert [region[0].start for region in gate.regions] == [6, 1, 0, 2, 3, 4, 5, 7, 8]


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_plane_in_view_comes_before_its_tile(viewer, model, noisy, gate, until, monkeypatch, axes):
    monkeypatch.setattr("napari_gcbd.stacks.windows._LONGEST_SLAB", 64)
    source = viewer.add_image(data := noisy(9, 32, 32))
    viewer.dims.set_current_step(0, 6)
    job = stages.apply(viewer, model, source, axes)
    gate.allow(1)
    until(lambda: len(gate.regions) == 2 and len(viewer.layers) == 2)
    assert gate.regions[1][0] == slice(0, 9)
    early = viewer.layers[-1].data[:]
    assert np.flatnonzero(np.isfinite(early).all((1, 2))).tolist() == [6]
    gate.allow(2)  # and one for the comparison
    until(lambda: job.state == "done")
    np.testing.assert_allclose(early[6], viewer.layers[-1].data[6], atol=1e-3)
    np.testing.assert_allclose(viewer.layers[-1].data, model.apply(data, axes), atol=1e-3)


def test_unfinished_result_cannot_pass_for_finished(viewer, model, noisy, gate, until, tmp_path):
    source = viewer.add_image(noisy(4, 32, 32).astype(np.uint16), name="cells")
    viewer.dims.set_current_step(0, 2)
    job = stages.apply(viewer, model, source, "ZYX", keep_dtype=True)
    gate.allow(1)
    until(lambda: viewer.layers[-1].name == "unfinished 25%: cells")
    layer = viewer.layers[-1]
    until(lambda: layer.get_value((2, 5, 5)) > 50)
    assert np.isnan(layer.data[:].mean((1, 2))).tolist() == [True, True, False, True]
    for misuse in (
        lambda: np.mean(layer.data),
        lambda: copy.deepcopy(layer.data),
        lambda: writer.write_layers(str(tmp_path / "a.fits"), [layer.as_layer_data_tuple()]),
        lambda: napari_write_image(str(tmp_path / "b.tif"), layer.data, {}),
        lambda: stages.denoise(viewer, layer),
    ):
        with pytest.raises(gcbd.GCBDError, match="unfinished"):
            misuse()
    assert not (tmp_path / "a.fits").exists()
    gate.allow(3)
    until(lambda: job.state == "done")
    assert (layer.name, layer.data.dtype) == ("cells denoised", np.uint16)


def test_deleting_the_unfinished_layer_cancels(viewer, model, noisy, gate, until):
    job = stages.apply(viewer, model, viewer.add_image(noisy(4, 32, 32)))
    until(lambda: len(viewer.layers) == 2)
    viewer.layers.pop()
    assert (job.state, len(viewer.layers)) == ("cancelled", 1)


def test_result_goes_to_disk_where_memory_is_short(viewer, model, noisy, done, monkeypatch):
    monkeypatch.setattr(storage, "SHARE_OF_FREE_MEMORY", 0)
    data = noisy(2, 40, 40)
    job = stages.apply(viewer, model, viewer.add_image(da.from_array(data, (1, 40, 40))))
    result = done(job)
    assert isinstance(result.data, np.memmap)
    assert "scratch file" in job.status.notes[-1]
    np.testing.assert_allclose(result.data, model.apply(data), atol=1e-3)


def test_result_that_fits_nowhere_is_refused_before_training(viewer, monkeypatch):
    monkeypatch.setattr(storage, "SHARE_OF_FREE_MEMORY", 0)
    usage = storage.shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(storage.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(gcbd.GCBDError, match="GCBD_SCRATCH"):
        stages.denoise(viewer, viewer.add_image(np.zeros((64, 64))))


@pytest.mark.parametrize("planes", [(), (2,)])
def test_multiscale_source_gives_a_pyramid(viewer, model, noisy, done, gate, planes):
    gate.allow(100)
    data = noisy(*planes, 101, 72)
    source = viewer.add_image([data, data[..., ::2, ::2], data[..., ::4, ::4]], multiscale=True)
    result = done(stages.apply(viewer, model, source, tile=64))
    assert len(gate.regions) == 4 * np.prod(planes)
    assert result.data.shapes == source.data.shapes
    np.testing.assert_allclose(result.data[0], model.apply(data), atol=1e-3)
    means = result.data[0][..., :100, :].reshape(*planes, 25, 4, 18, 4).mean((-3, -1))
    np.testing.assert_allclose(result.data[2][..., :25, :], means, atol=1e-3)


def test_bad_pixels_stay_and_contrast_limits_are_finite(viewer, model, noisy, done):
    data = noisy(2, 40, 40)
    data[0], data[1, 3, 3], data[1, 9, 9] = np.nan, np.nan, np.inf
    result = done(stages.apply(viewer, model, viewer.add_image(data)))
    np.testing.assert_array_equal(np.isfinite(result.data), np.isfinite(data))
    assert np.isfinite([*result.contrast_limits, *result.contrast_limits_range]).all()


def test_no_valid_pixel_is_an_error_and_leaves_no_layer(viewer, model, until):
    source = viewer.add_image(np.full((40, 40), np.nan), contrast_limits=(0, 1))
    job = stages.apply(viewer, model, source)
    until(lambda: job.state == "failed")
    assert "no valid pixel" in job.error
    assert list(viewer.layers) == [source]


def test_colour_stays_colour(viewer, noisy, done):
    source = viewer.add_image(noisy(48, 48, 3).astype(np.uint8), rgb=True)
    result = done(stages.denoise(viewer, source))
    assert (result.rgb, result.data.shape) == (True, (48, 48, 3))
    assert result.data.std() < source.data.std() / 2
    with pytest.raises(gcbd.GCBDError, match="end in S"):
        stages.denoise(viewer, source, "TYX")
