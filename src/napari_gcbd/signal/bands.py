"""The DCT of a block, and its power pooled into the bands that describe a noise spectrum."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

SIZE = 16
# Band 0 is alone on each axis, because row and column banding lands there and nowhere else.
EDGES = (0, 1, 2, 4, 7, 10, 13, SIZE)
BANDS = len(EDGES) - 1
BAND_OF = np.repeat(np.arange(BANDS), np.diff(EDGES))
BAND_SIZES = np.outer(np.diff(EDGES), np.diff(EDGES))
SIGNATURE_LENGTH = BANDS * BANDS - 1
_FLOOR = 0.003  # under a band's power before its log is taken. The weights were trained with it

DCT = fft.dct(np.eye(SIZE), norm="ortho", axis=0)
POOL = np.eye(BANDS)[:, BAND_OF] / np.diff(EDGES)[:, None]
_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


def grid(values: NDArray, side: int = SIZE) -> NDArray:
    """Whole blocks, side by side: (samples, height, width) to (rows, columns, samples, 16, 16)."""
    rows, columns = (length // side for length in values.shape[1:])
    whole = values[:, : rows * side, : columns * side]
    return whole.reshape(len(values), rows, side, columns, side).transpose(1, 3, 0, 2, 4)


def dct2(blocks: NDArray) -> NDArray:
    """Orthonormal DCT over the last two axes."""
    basis = DCT.astype(blocks.dtype)
    return basis @ blocks @ basis.T


def idct2(coefficients: NDArray) -> NDArray:
    basis = DCT.astype(coefficients.dtype)
    return basis.T @ coefficients @ basis


def flat(blocks: NDArray) -> NDArray:
    """(..., 16, 16) to (..., 256)."""
    return blocks.reshape(*blocks.shape[:-2], SIZE**2)


def weighted_sums(power: NDArray, weights: NDArray) -> NDArray:
    """(..., 16, 16) against (16, 16) or (k, 16, 16), block by block.

    One large product would wake the BLAS's threads, which then spin on the cores that torch needs.
    """
    columns = weights.reshape(-1, SIZE**2).T.astype(power.dtype, order="C")
    sums = power.reshape(-1, 1, SIZE**2) @ columns
    return sums.reshape(power.shape[:-2] + weights.shape[:-2])


def opponent_basis(channels: int) -> NDArray:
    """Rows that turn R, G, B into brightness and two colour differences; one channel stays."""
    return _OPPONENT if channels == 3 else np.eye(channels)


def pool(power: NDArray) -> NDArray:
    """Mean power in each band: (..., 16, 16) to (..., 7, 7)."""
    means = POOL.astype(np.result_type(power, np.float32))
    return means @ power @ means.T


def unpool(values: NDArray) -> NDArray:
    """Each band's value on all its coefficients: (..., 7, 7) to (..., 16, 16)."""
    return values[..., BAND_OF, :][..., BAND_OF]


def signature(power: NDArray) -> NDArray:
    """A spectrum as conditioning: (..., channels, 16, 16) to log band powers."""
    bands = pool(power).reshape(*power.shape[:-2], -1)[..., 1:]
    return (np.log(bands + _FLOOR) / 2).reshape(*power.shape[:-3], -1).astype(np.float32)


def fourier_response(side: int) -> NDArray:
    """How much each of a field's `side` frequencies adds to each DCT coefficient's power."""
    return np.abs(fft.fft(DCT, side)) ** 2 / side


def block_power(fourier_power: NDArray) -> NDArray:
    """Expected DCT power of a block cut from a stationary field with this square FFT spectrum."""
    response = fourier_response(fourier_power.shape[-1])
    return response @ fourier_power @ response.T


def gaussian_field(spectrum: NDArray, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray:
    """(channels, *shape) of noise with about this opponent spectrum, which it reads as smooth."""
    rows, columns = (np.arange(n) * SIZE // n for n in shape)
    amplitude = np.sqrt(spectrum[:, rows][..., columns], dtype=np.float32)
    field = fft.idctn(
        amplitude * rng.standard_normal(amplitude.shape, "f4"), norm="ortho", axes=(1, 2)
    )
    return np.einsum("os,oyx->syx", opponent_basis(len(spectrum)).astype("f4"), field)
