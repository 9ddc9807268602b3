"""What can be known before training is said, or refused, before it."""

import numpy as np
import pytest
from synthetic import BRIEF, blobs, noisy

import napari_gcbd as gcbd


def no_training(update):
    assert update.stage == "blocks"


def test_a_list_with_an_image_of_nothing_but_nan():
    images = [noisy(blobs((64, 64))), np.full((64, 64), np.nan)]
    with pytest.raises(gcbd.GCBDError, match=r"image 1.*no valid pixel"):
        gcbd.denoise(images, preset=BRIEF, progress=no_training)


def test_forty_channels_may_be_frames():
    def leave(update):
        raise gcbd.Cancelled(update.note)

    with pytest.raises(gcbd.Cancelled, match=r"40 channels.*frames.*TYX"):
        gcbd.denoise(np.zeros((40, 32, 32)), "CYX", progress=leave)
