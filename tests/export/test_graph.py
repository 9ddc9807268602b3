"""The graph gives what `apply` gives, at every pixel, for each kind of model and image."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.arrays import bad_pixels
from napari_gcbd.denoiser.channel import NetworkOptions
from napari_gcbd.export import bad_pixels as in_torch
from napari_gcbd.export import weights
from napari_gcbd.export.example import example_image
from napari_gcbd.export.graph import PlaneGraph

SAVED = Path(__file__).parents[1] / "core" / "saved"


def through(graph, planes):
    with torch.no_grad():
        return graph(torch.from_numpy(planes.astype("f4"))[None])[0].numpy()


def assert_agrees(result, own, sigma=10):
    np.testing.assert_allclose(result, own, rtol=0, atol=0.005 * sigma)


def flawed(shape=(75, 90)):
    image = noisy(blobs(shape)).astype("f4")
    image[:, :9], image[30:34, 40:44], image[50, 20:80] = 0, 900, 77  # margin, star, dead row
    image[:12, 60:71], image[60, 60], image[70, 30] = np.nan, np.inf, -np.inf
    return image


@pytest.mark.parametrize("sparse", [False, True])
def test_bad_pixels_are_those_of_the_arrays(sparse):
    image = np.where(np.isfinite(flawed()), flawed(), np.nan)
    image[45:, 62:] = 3
    found = bad_pixels.plateaus(image, sparse) | bad_pixels.saturated_cores(image, 80)
    good = ~(found | np.isnan(image))
    planes = torch.from_numpy(image)[None]
    np.testing.assert_array_equal(in_torch.good_pixels(planes, sparse, torch.tensor(80))[0], good)
    filled = in_torch.filled(planes, torch.from_numpy(good)[None])[0]
    np.testing.assert_allclose(filled, bad_pixels.filled(image.astype(float), good), atol=1e-3)


@pytest.mark.parametrize("views", [1, 2])
def test_bad_pixels_are_copied_and_not_spread(grey_model, views):
    options = NetworkOptions(views, margin=True)
    denoisers = {c: replace(d, options=options) for c, d in grey_model.denoisers.items()}
    model = replace(grey_model, denoisers=denoisers)
    assert_agrees(through(PlaneGraph(model), flawed()[None])[0], model.apply(flawed(), check="off"))


def test_each_channel_has_its_own_denoiser_and_a_blank_one_is_copied():
    image = np.stack([noisy(blobs((64, 64))), np.zeros((64, 64)), noisy(9 * blobs((64, 64)), 40)])
    model = gcbd.fit(image, "CYX", preset=BASE)
    assert_agrees(through(PlaneGraph(model), image), model.apply(image, "CYX", check="off"))


def test_colours_go_together_and_alpha_is_copied():
    image = np.dstack([noisy(np.dstack([blobs((64, 64))] * 3)), np.full((64, 64), 255)])
    model = gcbd.fit(image, "YXS", preset=BASE)
    result = through(PlaneGraph(model), np.moveaxis(image, 2, 0))
    assert_agrees(np.moveaxis(result, 0, 2), model.apply(image, "YXS", check="off"))
    with pytest.raises(gcbd.GCBDError, match="not for raw mosaics"):
        PlaneGraph(model, mosaic=True)


def test_a_mosaic_keeps_its_colours_though_a_program_mirrors_it(grey_model):
    image = noisy(blobs((129, 131)) + np.tile([[0, 60], [60, 150]], (65, 66))[:129, :131])
    graph = PlaneGraph(grey_model, mosaic=True)
    mirrored = through(graph, np.pad(image, graph.halo, "symmetric")[None])[0]
    own = grey_model.apply(gcbd.Planes(image, mosaic=True), check="off")
    assert_agrees(mirrored[graph.halo : -graph.halo, graph.halo : -graph.halo], own)
    assert example_image(graph, 80).shape == (1, 1, 80, 80)


def test_the_papers_network():
    model, (image, _) = (
        gcbd.load(SAVED / "format1_paper.gcbd"),
        np.load(SAVED / "format1_paper.npy"),
    )
    own = model.apply(image, check="off")
    assert_agrees(through(PlaneGraph(model), image[None])[0], own, np.std(image - own))


def test_a_trace_runs_on_the_device_of_its_input():
    def shifted(image):
        return image + torch.arange(3) + torch.from_numpy(np.ones(3, "f4"))

    with pytest.warns((DeprecationWarning, FutureWarning, torch.jit.TracerWarning)):
        traced = torch.jit.trace(shifted, torch.zeros(3), check_trace=False)
    weights.follow_input_device(traced.graph)
    assert traced(torch.zeros(3, device="meta")).is_meta


@pytest.mark.parametrize("padding", ["symmetric", "reflect"])
def test_either_way_of_mirroring_a_border_gives_our_result(grey_model, padding):
    image, graph = noisy(blobs((120, 128))), PlaneGraph(grey_model)
    result = through(graph, np.pad(image, graph.halo, padding)[None])[0]
    inside = slice(graph.halo, -graph.halo)
    assert_agrees(result[inside, inside], grey_model.apply(image, check="off"))


def test_fill_values_are_copied_and_not_spread(grey_model):
    image = noisy(blobs((64, 64))).astype("f4")
    image[0, 9], image[30:32, 40], image[50, 7] = -9999, -1e30, 1e20
    assert_agrees(through(PlaneGraph(grey_model), image[None])[0], grey_model.apply(image))
