"""The trial, the views of a result, and its strength."""

import dask.array as da
import numpy as np
import pytest

import napari_gcbd as gcbd
from napari_gcbd.plugin import blending, stages, writer
from napari_gcbd.plugin.comparison import comparison_in
from napari_gcbd.plugin.widgets.denoising import Apply


@pytest.mark.parametrize("at_once", [0, 2**20])
@pytest.mark.parametrize("keep_dtype", [False, True])
def test_the_blend_is_shown_measured_and_saved(
    viewer, model, noisy, done, monkeypatch, tmp_path, at_once, keep_dtype
):
    monkeypatch.setattr(blending, "AT_ONCE_VALUES", at_once)
    data = noisy(2, 32, 32).astype(np.uint16)
    options = {"keep_dtype": keep_dtype, "neighbours": "off"}
    result = done(stages.apply(viewer, model, viewer.add_image(data), strength=0.4, **options))
    expected = model.apply(data, strength=0.4, **options)
    assert result.data.dtype == expected.dtype
    np.testing.assert_allclose(result.data, expected, atol=1 if keep_dtype else 1e-3)
    assert result.get_value((*viewer.dims.point[:1], 3, 4)) == result.data[0, 3, 4]
    writer.write_layers(str(tmp_path / "a.fits"), [result.as_layer_data_tuple()])
    (saved,) = gcbd.read(tmp_path / "a.fits")
    np.testing.assert_array_equal(saved.data, result.data)
    assert saved.provenance.strength == 0.4

    comparison_in(viewer).set_strength(0)
    np.testing.assert_array_equal(result.data, data)
    comparison_in(viewer).set_strength(1)
    assert (result.name, type(result.data)) == ("data denoised", np.ndarray)
    assert "strength" not in str(result.metadata["provenance"])


def test_a_pyramid_is_blended_at_every_level(viewer, model, noisy, done, monkeypatch):
    monkeypatch.setattr(blending, "AT_ONCE_VALUES", 0)
    data = noisy(65, 50)
    data[3, 3], data[4, 4] = np.nan, np.inf
    source = viewer.add_image([da.from_array(data), data[:64:2, ::2]], multiscale=True)
    result = done(stages.apply(viewer, model, source, strength=0.5))
    np.testing.assert_allclose(result.data[0], model.apply(data, strength=0.5), atol=1e-3)
    assert result.data[1].shape == (33, 25) and 2 < result.data[1][5:].std() < 3.5


def test_the_best_blur_of_a_pyramid_has_its_levels_and_spreads_no_bad_pixel(
    viewer, model, noisy, done
):
    data = noisy(64, 64)
    data[3, 3] = np.nan
    source, panel = viewer.add_image([data, data[::2, ::2]], multiscale=True), Apply(viewer)
    done(stages.apply(viewer, model, source))
    panel.compare.buttons["Best blur"].click()
    done(panel.compare.job)
    fine, coarse = viewer.layers[0].data
    assert (np.argwhere(np.isnan(fine)).tolist(), coarse.shape) == ([[3, 3]], (32, 32))
    assert np.nanstd(fine) < 1 and np.nanmean(fine) == pytest.approx(100, abs=0.2)


def test_the_slider_lets_go_of_layers_that_were_given_other_pixels(viewer, model, noisy, done):
    source, panel = viewer.add_image(noisy(32, 32)), Apply(viewer)
    result = done(stages.apply(viewer, model, source))
    assert panel.compare.isVisibleTo(panel)
    source.data, kept = source.data + 50, result.data
    panel.compare.slider.setValue(50)
    assert result.data is kept and not panel.compare.isVisibleTo(panel)


def test_views_show_one_result_and_leave_the_viewer_as_it_was(viewer, model, noisy, done):
    below = viewer.add_image(noisy(8, 8))
    source = viewer.add_image(noisy(32, 32), blending="additive")
    first = done(stages.apply(viewer, model, source))
    points = viewer.add_points()
    second, comparison = done(stages.apply(viewer, model, source)), comparison_in(viewer)

    def shown():
        return [layer for layer in viewer.layers if layer.visible]

    before = list(viewer.layers)
    assert shown() == [below, points, second]
    second.contrast_limits = (90, 110)
    comparison.flip()
    assert (shown(), source.contrast_limits) == ([below, source, points], [90, 110])
    comparison.show("Side by side")
    assert shown() == list(viewer.layers[:2]) == [source, second]
    comparison.show("Residual")
    comparison.set_strength(0.5)
    np.testing.assert_allclose(shown()[0].data, (source.data - first.data) / 2, atol=1e-4)
    comparison.flip()
    assert (list(viewer.layers), shown()) == (before, [below, points, second])
    assert not viewer.canvas.grid.enabled
    viewer.layers.remove(second)
    assert shown() == [below, source, points]


def test_a_trial_lies_on_its_region_and_its_strength_holds_for_the_whole(
    viewer, model, noisy, done, press, tmp_path
):
    source = viewer.add_image(noisy(96, 96), scale=(2, 3), translate=(5, 7), rotate=20)
    gcbd.results["mine"] = model
    panel = Apply(viewer)
    source.corner_pixels = np.array([(40, 20), (80, 60)])  # as the canvas sets them
    panel.try_button.click()
    done(panel.job)
    panel.compare.slider.setValue(60)
    trial = viewer.layers[-1]
    assert trial.data_to_world((0, 0)) == pytest.approx(source.data_to_world((32, 16)))
    with pytest.raises(gcbd.GCBDError, match="is a trial"):
        writer.write_layers(str(tmp_path / "a.tif"), [trial.as_layer_data_tuple()])
    result = press(panel)
    assert list(viewer.layers) == [source, result]
    assert result.metadata["provenance"].strength == 0.6
    np.testing.assert_allclose(trial.data, result.data[32:81, 16:61], atol=1e-3)

    viewer.add_shapes([[(-900, -900), (-800, -800)]])
    panel.try_button.click()
    assert "The shape covers no area" in panel.problem.text()


def test_a_trial_on_a_colour_image_is_part_of_the_whole(viewer, noisy, done):
    source = viewer.add_image(noisy(48, 48, 3).astype(np.uint8), rgb=True)
    model = done(stages.try_region(viewer, None, source))
    trial = viewer.layers[-1]
    assert trial.rgb
    result = done(stages.apply(viewer, model, source))
    np.testing.assert_allclose(trial.data, result.data, atol=1e-3)
