"""numpy's quantiles of finite values, several times as fast: the search takes a hundred of them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def quantile(values: NDArray, shares: ArrayLike) -> NDArray:
    """Along the first axis. numpy vectorises a sort, but not the partition that it would use."""
    ranked = np.sort(values, axis=0)
    place = np.multiply(shares, len(ranked) - 1)
    low, high = ranked[np.floor(place).astype(int)], ranked[np.ceil(place).astype(int)]
    return low + (high - low) * np.reshape(place % 1, np.shape(place) + (1,) * (ranked.ndim - 1))


def median(values: NDArray) -> NDArray:
    return quantile(values, 0.5)
