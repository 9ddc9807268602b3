"""What can be known before training is said, or refused, before it."""

import numpy as np
import pytest
from synthetic import BRIEF, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.stacks import merger_tuning


def no_training(update):
    assert update.stage == "blocks"


def test_a_list_with_an_image_of_nothing_but_nan():
    images = [noisy(blobs((64, 64))), np.full((64, 64), np.nan)]
    with pytest.raises(gcbd.GCBDError, match=r"image 1.*no valid pixel"):
        gcbd.denoise(images, preset=BRIEF, progress=no_training)


def test_neighbours_that_spiky_noise_cannot_borrow_from():
    rng, shape = np.random.default_rng(0), (4, 96, 96)
    spikes = rng.uniform(-25, 25, shape) * (rng.random(shape) < 0.1)
    stack = 100 + spikes + rng.normal(0, 0.5, shape)
    with pytest.raises(gcbd.GCBDError, match="cannot borrow"):
        gcbd.denoise(stack, "TYX", preset=BRIEF, neighbours="T", progress=no_training)


def test_a_named_axis_keeps_a_merger_that_gains_little(monkeypatch):
    monkeypatch.setattr(merger_tuning, "_gain_db", lambda *_: 0)
    notes, stack = [], noisy(np.stack([blobs((48, 48))] * 3))
    preset = gcbd.Recipe(gan_steps=0, tuning_steps=1, merger_steps=0, safeguard=False)
    gcbd.denoise(stack, "TYX", preset=preset, neighbours="T", progress=notes.append)
    assert any("along T, as asked" in update.note for update in notes)


def test_forty_channels_may_be_frames():
    def leave(update):
        raise gcbd.Cancelled(update.note)

    with pytest.raises(gcbd.Cancelled, match=r"40 channels.*frames.*TYX"):
        gcbd.denoise(np.zeros((40, 32, 32)), "CYX", progress=leave)
