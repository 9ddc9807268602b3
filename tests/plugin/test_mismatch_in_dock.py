"""Step 4 on an image whose noise is not the model's."""

import numpy as np
import pytest
from scipy import ndimage
from synthetic import blobs

import napari_gcbd as gcbd
from napari_gcbd.plugin import stages
from napari_gcbd.plugin.widgets.denoising import Apply

SPOTS = blobs((96, 96)) - 100


@pytest.fixture
def stopped(viewer, model, noisy, until):
    gcbd.results["white"] = model
    # With nothing under it, a grain would be in doubt.
    viewer.add_image(ndimage.gaussian_filter(noisy(96, 96), 0.55) + SPOTS, name="grainy")
    panel = Apply(viewer)
    assert not panel.refit_button.isVisibleTo(panel)
    panel.run_button.click()
    until(lambda: not panel.busy)
    return panel


def test_a_mismatch_says_what_differs_and_refitting_mends_it(stopped, viewer, done):
    assert "more correlated" in stopped.problem.text() and "check=" not in stopped.problem.text()
    assert len(viewer.layers) == 1 and stopped.refit_button.isVisibleTo(stopped)
    stopped.refit_button.click()
    result = done(stopped.job)
    assert result.metadata["provenance"].model == gcbd.results["grainy denoiser"].fingerprint
    assert (result.data - SPOTS).std() < 0.7 * (viewer.layers["grainy"].data - SPOTS).std()
    assert not stopped.refit_button.isVisibleTo(stopped) and not stopped.problem.text()


def test_a_mismatch_can_be_overridden(stopped, model, done):
    stopped.anyway_button.click()
    assert done(stopped.job).metadata["provenance"].model == model.fingerprint
    assert "applied anyway" in stopped.notes.text()


def test_the_offer_goes_when_another_model_is_chosen(stopped, model):
    gcbd.results["other"] = model
    stopped.model.setCurrentText("other")
    assert not stopped.refit_button.isVisibleTo(stopped) and not stopped.problem.text()


def test_tiles_filled_from_the_view_follow_drift_as_python_does(viewer, model, noisy, done):
    stack = 100 + (noisy(3, 96, 96) - 100) * np.float32([1, 2, 3])[:, None, None]
    job = stages.apply(viewer, model, viewer.add_image(stack))
    np.testing.assert_allclose(done(job).data, model.apply(stack), atol=1e-3)
    assert done(job).data[2].std() < 4
