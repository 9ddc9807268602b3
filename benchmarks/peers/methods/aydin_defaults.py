"""Aydin, with its own transforms and its own search for blind spots and parameters."""

import numpy as np
from aydin.restoration.denoise.noise2selffgr import Noise2SelfFGR


def noise2self(noisy: np.ndarray) -> np.ndarray:
    # Aydin casts its result to the input's type, which would round that of an 8-bit image.
    image = noisy.astype(np.float32)
    axes = {"chan_axes": [False, False, True]} if noisy.ndim == 3 else {}
    np.random.seed(0)  # noqa: NPY002 (Aydin draws from the global generator)
    denoiser = Noise2SelfFGR(variant="cb")
    denoiser.train(image, **axes)
    return denoiser.denoise(image, **axes)
