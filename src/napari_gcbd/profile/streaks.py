"""Noise that runs on in some direction, further than the spectrum of a block can tell.

The image's own spectrum shows it, but shows fibres too. So it counts only in the bands where the
profile says that nearly all the power is noise.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.network.far import FarNoise, over_its_ring
from napari_gcbd.profile.noise_profile import NoiseProfile

_SIDE, _MOST_ALONG, _FEWEST = 64, 12, 9  # of a patch; and patches along a side, and in all
_CLIP = 4.0  # sigmas, so that stars add little
_NOISE_SHARE = 0.6  # of a band's power
_STANDS_OUT, _LEAST_SHARE = 4.0, 0.1  # a streak's power over its ring's; and of the variance


def _typical_power(grey: NDArray, good: NDArray) -> NDArray | None:
    """At each frequency, the mean power that the median over patches implies."""
    steps = tuple(slice(None, None, max(_SIDE // 2, n // _MOST_ALONG)) for n in grey.shape)
    patches, whole = (sliding_window_view(a, (_SIDE, _SIDE))[steps] for a in (grey, good))
    patches = patches[whole.mean((2, 3)) > 0.95]
    if len(patches) < _FEWEST:
        return None
    patches = (patches - np.median(patches, (1, 2), keepdims=True)).clip(-_CLIP, _CLIP)
    taper = np.outer(*[signal.windows.tukey(_SIDE, 0.5)] * 2).astype("f4")
    spectra = fft.fft2((patches - patches.mean((1, 2), keepdims=True)) * taper)
    return np.median(np.abs(spectra) ** 2, 0) / (np.log(2) * np.sum(taper**2)) + 1e-9


def find_streaks(values: NDArray, profile: NoiseProfile) -> FarNoise | None:
    """In (samples, height, width), with NaN where bad. None for most noise."""
    if min(values.shape[1:]) < _SIDE or profile.keeps_grain:
        return None
    good = np.isfinite(values)
    working = filled(profile.units.convert(values).clip(-1e9, 1e9), good).astype("f4")
    level = ndimage.uniform_filter(working, 31, axes=(1, 2))
    scaled = (working - level) / profile.sigma(level[None])[0]
    if (power := _typical_power(scaled.sum(0) / len(scaled) ** 0.5, good.all(0))) is None:
        return None
    is_noise = bands.pool(profile.spectrum[0]) > _NOISE_SHARE * bands.pool(bands.block_power(power))
    band = bands.BAND_OF[(2 * bands.SIZE * np.abs(fft.fftfreq(_SIDE))).astype(int).clip(0, 15)]
    excess = np.where(is_noise[band][:, band], over_its_ring(power), 1)
    if power[excess > _STANDS_OUT].sum() < _LEAST_SHARE * power.size:
        return None
    return FarNoise.of(excess)
