"""A layer whose pixels change while it is denoised gives no result."""

import numpy as np
import pytest
import zarr

from napari_gcbd.plugin import stages


@pytest.fixture
def fails_after(viewer, model, gate, until):
    def check(source, edit, **options):
        layers, job = list(viewer.layers), stages.apply(viewer, model, source, "ZYX", **options)
        until(lambda: gate.regions)
        edit()
        gate.allow(3)
        until(lambda: job.state != "running")
        assert job.state == "failed" and "changed" in job.error
        assert list(viewer.layers) == layers

    return check


def test_painting_through_a_labels_layer(viewer, noisy, fails_after):
    source = viewer.add_image(noisy(3, 32, 32).astype(np.uint16))
    labels = viewer.add_labels(source.data)
    fails_after(source, lambda: labels.paint((2, 9, 9), 100))


@pytest.mark.parametrize("on_disk", [False, True])
def test_writing_to_a_zarr_array(viewer, noisy, fails_after, tmp_path, on_disk):
    array = zarr.create_array(tmp_path / "a.zarr" if on_disk else {}, data=noisy(3, 32, 32))
    fails_after(viewer.add_image(array), lambda: array.__setitem__((2, 9, 9), 100))


def test_editing_the_variance(viewer, noisy, fails_after):
    source, variance = viewer.add_image(noisy(3, 32, 32)), viewer.add_image(np.ones((32, 32)))
    fails_after(source, lambda: variance.data.fill(2), variance=variance)
