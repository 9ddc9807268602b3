"""What makes applying fast must not change its result."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from synthetic import BASE, blobs, noisy, rms

import napari_gcbd as gcbd
from napari_gcbd.blocks.profile.table import NoiseTable
from napari_gcbd.denoiser import channel, precision
from napari_gcbd.learning.network.unet import WIDTHS, UNet
from napari_gcbd.model.workers import overlapped
from napari_gcbd.signal.sliding import sliding

CPU = torch.device("cpu")


@given(st.integers(1, 33), st.integers(1, 33))
def test_sliding_windows(height, width):
    values = noisy(np.zeros((2, 33, 40)))
    windows = sliding_window_view(values, (height, width), (1, 2))
    np.testing.assert_allclose(sliding(np.add, values, (height, width)), windows.sum((3, 4)))
    assert np.array_equal(sliding(np.maximum, values, (height, width)), windows.max((3, 4)))


def test_the_table_follows_the_curve():
    image = np.random.default_rng(0).poisson(np.tile(np.geomspace(5, 5_000, 256), (64, 1)))
    (blocks,) = gcbd.extract_blocks(image).sets.values()
    levels = np.sinh(np.linspace(-20, 20, 10_000, dtype="f4")).reshape(1, 1, 100, 100)
    looked_up = NoiseTable(blocks.profile, CPU).sigma(torch.from_numpy(levels))
    np.testing.assert_allclose(looked_up, blocks.profile.sigma(levels), rtol=2e-3)


@pytest.mark.parametrize("offset", [0, 60_000, 1e12])
@pytest.mark.parametrize("neighbours", ["off", "T"])
def test_bf16_agrees_with_float32_on_any_offset(monkeypatch, offset, neighbours):
    stack = offset + noisy(np.tile(blobs((256, 256), peak=3_000), (2, 1, 1)))
    results = []
    for native in (False, True):
        monkeypatch.setattr(channel, "has_bf16", lambda _, native=native: native)
        model = gcbd.fit(stack[0], preset=BASE)
        results.append(model.apply(stack, "TYX", neighbours=neighbours, device="cpu"))
    assert 0 < rms(results[0] - results[1]) < 0.01 * 10


@pytest.mark.parametrize("views", [1, 4])
def test_tiles_in_bf16_differ_by_rounding_alone(monkeypatch, views):
    monkeypatch.setattr(channel, "has_bf16", lambda _: True)
    image = noisy(blobs((256, 256), width=2))
    model = gcbd.fit(image, preset=replace(BASE, views=views))
    assert rms(model.apply(image, tile=160) - model.apply(image)) < 0.001 * 10


def test_many_small_planes_take_bf16_and_agree_with_float32(monkeypatch):
    stack = noisy(np.tile(blobs((64, 64)), (128, 1, 1)))
    results = []
    for native in (False, True):
        monkeypatch.setattr(channel, "has_bf16", lambda _, native=native: native)
        model = gcbd.fit(stack[0], preset=BASE)
        results.append(model.apply(stack, "TYX", neighbours="off", device="cpu", verdict=False))
    assert 0 < rms(results[0] - results[1]) < 0.01 * 10


@pytest.mark.parametrize(("network", "alone"), [("narrow", False), ("base", False), ("wide", True)])
def test_whole_grey_tiles_run_side_by_side_unless_the_network_is_wide(network, alone):
    plane = noisy(blobs((128, 128)))
    model = gcbd.fit(plane, preset=BASE)
    sized = {c: replace(d, network=UNet(1, WIDTHS[network])) for c, d in model.denoisers.items()}
    model = replace(model, denoisers=sized)
    assert model.plan(np.tile(plane, (20, 20)), check="off")._is_heavy == alone


def test_small_frames_are_finished_together_as_they_are_alone(white_model, monkeypatch):
    frames = noisy(np.tile(blobs((32, 32)), (24, 1, 1)))
    frames[5], frames[9, :4] = np.nan, np.nan
    together = white_model.apply(frames, "TYX", neighbours="T", verdict=False)
    for module in ("slab", "stretch"):
        monkeypatch.setattr(f"napari_gcbd.stacks.{module}.PILE", 1)
    alone = white_model.apply(frames, "TYX", neighbours="T", verdict=False)
    np.testing.assert_allclose(together, alone, atol=1e-3)


def test_bf16_is_not_used_where_it_disagrees(white_model, monkeypatch):
    monkeypatch.setattr(channel, "has_bf16", lambda _: True)
    (denoiser,) = white_model.denoisers.values()
    assert replace(denoiser).fastest.bf16
    monkeypatch.setattr(precision, "AGREEMENT", 1e-5)
    assert not replace(denoiser).fastest.bf16


def test_tiles_come_back_in_order_and_the_threads_are_given_back():
    cores, readers = torch.get_num_threads(), set()

    def tiles():
        for tile in range(20):
            readers.add(threading.get_ident())
            yield tile

    assert list(overlapped(lambda tile: 2 * tile, tiles(), CPU)) == list(range(0, 40, 2))
    assert readers == {threading.get_ident()}
    with pytest.raises(ZeroDivisionError):
        list(overlapped(lambda tile: 1 / (tile - 3), tiles(), CPU))
    assert torch.get_num_threads() == cores
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gcbd-tile")]


def test_cancelling_ends_the_threads_at_once(white_model):
    done = []
    with pytest.raises(gcbd.Cancelled) as kept:
        white_model.apply(noisy(blobs()), tile=16, progress=done.append, stop=lambda: len(done) > 2)
    assert kept.value
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gcbd-tile")]
