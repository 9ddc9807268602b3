"""The two small networks that read from blocks' statistics how much of them is scene."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file


@cache
def _weights(samples: int) -> dict[str, NDArray]:
    name = "leak_colour" if samples == 3 else "leak_grey"
    return load_file(Path(__file__).with_name(f"{name}.safetensors"))


def read(network: str, samples: int, features: NDArray) -> NDArray:
    """Log of measured over true noise power, from the "bands" or the "levels" network."""
    weights = _weights(samples)
    for layer in range(0, sum(name.startswith(network) for name in weights), 2):
        weight, bias = (weights[f"{network}.{layer}.{part}"] for part in ("weight", "bias"))
        features = np.maximum(features @ weight.T.astype("f4") + bias, 0)
    return features
