"""DnCNN-B with its published grey weights, in fp32 as published."""

import os

import numpy as np
import torch

from .scaling import unit_range

DEPTH = 20
WEIGHTS = {k: torch.from_numpy(v).float() for k, v in np.load(os.environ["DNCNN_WEIGHTS"]).items()}
WEIGHTS |= {k: v.to(memory_format=torch.channels_last) for k, v in WEIGHTS.items() if v.ndim == 4}


@torch.inference_mode()
def _noise(channel: np.ndarray) -> np.ndarray:
    x = torch.from_numpy(channel).float()[None, None].to(memory_format=torch.channels_last)
    for i in range(DEPTH):
        x = torch.conv2d(x.relu_() if i else x, WEIGHTS[f"w{i}"], WEIGHTS[f"b{i}"], padding=1)
    return x[0, 0].numpy()


def denoise(noisy: np.ndarray) -> np.ndarray:
    offset, span = unit_range(noisy)
    # Only the network's input is clipped, so stars beyond its training range keep their flux.
    image = np.atleast_3d(np.clip((noisy - offset) / span, 0, 1))
    noise = np.dstack([_noise(channel) for channel in np.moveaxis(image, -1, 0)])
    return noisy - span * noise.reshape(noisy.shape)
