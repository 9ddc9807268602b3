"""The spectra of the simulated noise. Each function gives FFT power at frequencies fy and fx."""

import numpy as np
from numpy.random import Generator

from napari_gcbd.denoiser.scenes import log_uniform


def _correlated(rng: Generator, fy: np.ndarray, fx: np.ndarray, width: float) -> np.ndarray:
    radius = (
        2 * np.pi * width * np.hypot(fy * rng.uniform(0.85, 1.15), fx * rng.uniform(0.85, 1.15))
    )
    power = np.exp(-(radius ** rng.uniform(1.3, 2.6)))
    return power / power.mean() + log_uniform(rng, 0.003, 0.4)


def _blotches(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """A factor for the long tail of correlation that demosaicing and in-camera smoothing leave."""
    radius = 2 * np.pi * log_uniform(rng, 1.2, 6) * np.hypot(fy, fx)
    return 1 + log_uniform(rng, 0.5, 10) * np.exp(-(radius ** rng.uniform(0.8, 2)))


def _lines(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """Row banding, or read-out pick-up: a few frequencies along the row."""
    side = len(fx)
    if rng.random() < 0.4:  # each row has its own offset
        return (fx == 0) * np.full_like(fy, side * log_uniform(rng, 0.03, 3))
    centres = [0.0] if rng.random() < 0.3 else rng.integers(side // 10, side // 2, 2) / side
    power = sum(np.exp(-(((np.abs(fx) - f) * side / rng.uniform(0.2, 1)) ** 2)) for f in centres)
    power = power * (1 + rng.uniform(-0.7, 0.7) * np.cos(2 * np.pi * fy))
    return power / power.mean() * log_uniform(rng, 0.02, 3)


def _interpolated(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """Linear interpolation: of a mosaic's green pixels, of its red ones, or to register a frame."""
    down, across = np.cos(2 * np.pi * fy), np.cos(2 * np.pi * fx)
    shift = rng.uniform(0.3, 1, 2)
    power = (
        (2 + down + across) ** 2,
        ((1 + down) * (1 + across)) ** 2,
        (1 + shift[0] * down) * (1 + shift[1] * across),
    )[rng.integers(3)]
    return power / power.mean() + log_uniform(rng, 0.002, 0.3)


def _camera(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """A processed photograph: no noise at the finest scale, and colour noise in broad blotches."""

    def band(width: float, exponent: float) -> np.ndarray:
        radius = 2 * np.pi * width * np.hypot(fy, fx)
        tail = log_uniform(rng, 0.05, 5) * np.exp(-((radius * rng.uniform(2, 5)) ** 1.3))
        return np.exp(-(radius**exponent)) + tail

    width, floor = log_uniform(rng, 0.4, 1.6), log_uniform(rng, 0.001, 0.03)
    brightness = band(width, rng.uniform(1.8, 3.2)) + floor
    colour = band(width * rng.uniform(1.3, 4), rng.uniform(1.4, 2.6)) * log_uniform(rng, 0.2, 4)
    power = np.stack([brightness, *(colour * rng.uniform(0.5, 1.5) + floor / 3 for _ in "uv")])
    return power / power.mean()


def _beam(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """An interferometer's image, or a smoothed one: the noise has the shape of the beam."""
    turned = (fx + 1j * fy) * np.exp(1j * rng.uniform(0, np.pi))
    width = log_uniform(rng, 0.7, 3.3)
    radius = 2 * np.pi * width * np.hypot(turned.real * log_uniform(rng, 1, 1.7), turned.imag)
    power = np.exp(-(radius**2) / 2)
    if rng.random() < 0.4:  # no short baselines
        power *= 1 - rng.uniform(0.5, 1) * np.exp(-((radius / rng.uniform(0.1, 0.5)) ** 2))
    return power / power.mean() + log_uniform(rng, 1e-8, 0.02)


def _reconstructed(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """Filtered back-projection: a ramp under a window, streaked along the darkest rays."""
    radius, angle = np.hypot(fy, fx), np.arctan2(fy, fx)
    window = np.exp(-((radius / rng.uniform(0.2, 0.6)) ** rng.uniform(2, 5)))
    streaks = np.exp(rng.uniform(0, 1.2) * rng.random() * np.cos(2 * angle + rng.uniform(0, 6.3)))
    rays = np.exp(rng.uniform(0, 0.7) * rng.standard_normal(64))
    streaks = streaks * rays[(angle / np.pi * 64).astype(int) % 64]
    power = (radius + 0.01) ** rng.uniform(0.3, 1.1) * window * streaks
    return power / power.mean() + log_uniform(rng, 0.003, 0.2)


def _sharpened(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """An unsharp mask, or a few rounds of deconvolution."""
    blur = np.exp(-((2 * np.pi * rng.uniform(0.5, 2) * np.hypot(fy, fx)) ** 2) / 2)
    return (1 + log_uniform(rng, 0.3, 4) * (1 - blur)) ** 2


def _scanned(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """A slow amplifier remembers the pixels before it in the row."""
    memory = rng.uniform(0.05, 0.75)
    power = np.ones_like(fy) / (1 + memory**2 - 2 * memory * np.cos(2 * np.pi * fx))
    return power / power.mean() + log_uniform(rng, 0.01, 1)


def _white(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    """Or nearly so, with a little cross-talk along the row."""
    lag = rng.choice([0, 0, rng.uniform(0, 0.12), rng.uniform(-0.1, 0.4)])
    return np.ones_like(fy) * (1 + 2 * lag * np.cos(2 * np.pi * fx))


def _grainy(rng: Generator, fy: np.ndarray, fx: np.ndarray) -> np.ndarray:
    return _correlated(rng, fy, fx, rng.uniform(0.3, 0.95))


def far_reaching(rng: Generator, side: int) -> np.ndarray:
    """What lies over another noise: streaks in any direction, rolling bands, or broad blotches."""
    fy, fx = np.fft.fftfreq(side)[:, None], np.fft.fftfreq(side)
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi), rng.uniform(0, np.pi)])
    turned, kind = (fx + 1j * fy) * np.exp(1j * angle), rng.random()
    if kind < 0.6:
        along = np.pi * log_uniform(rng, 6, 50) * turned.real
        across = 2 * np.pi * rng.choice([0, rng.uniform(0, 1.5)]) * turned.imag
        profile = np.sinc(along / np.pi) ** 2 if kind < 0.3 else 1 / (1 + along**2)
        power = profile * np.exp(-(across**2))
        return power / power.mean() * log_uniform(rng, 0.2, 20)
    if kind < 0.85:
        away = np.hypot(turned.real, np.abs(turned.imag) - log_uniform(rng, 0.04, 0.45)) * side
        power = np.exp(-((away / rng.uniform(0.4, 1)) ** 2))
        return power / power.mean() * log_uniform(rng, 0.05, 4)
    power = np.exp(-(np.abs(2 * np.pi * log_uniform(rng, 3, 10) * turned) ** 1.5))
    return power / power.mean() * log_uniform(rng, 0.01, 0.3)


def stacked_spectrum(rng: Generator, side: int) -> np.ndarray:
    """Of R, G and B, which share no noise: frames are demosaiced, resampled and then averaged."""
    fy, fx = np.fft.fftfreq(side)[:, None], np.fft.fftfreq(side)
    down, across = np.cos(2 * np.pi * fy), np.cos(2 * np.pi * fx)
    sparse, green = ((1 + down) * (1 + across)) ** 2, (2 + down + across) ** 2
    power = np.stack([sparse, green, sparse]) ** rng.choice([1, 1, rng.uniform(0.4, 1)])
    blur = rng.uniform(0, 0.6) ** 2 * 2
    power = power * (1 + blur * down) * (1 + blur * across)
    if rng.random() < 0.3:
        power = power * _blotches(rng, fy, fx)
    power = power / power.mean((1, 2), keepdims=True) + log_uniform(rng, 0.001, 0.05)
    return power / power.mean((1, 2), keepdims=True)


# Each kind's odds in grey, and in colour.
_KINDS = {
    _white: (48, 20),
    _grainy: (19, 14),
    _interpolated: (13, 6),
    _beam: (8, 0),
    _reconstructed: (7, 0),
    _scanned: (6, 0),
    _sharpened: (2, 1),
    _camera: (2, 58),
}


def random_spectrum(rng: Generator, side: int, channels: int, white: bool = False) -> np.ndarray:
    """FFT power of each opponent channel, with a mean of one."""
    if white:
        return np.ones((channels, side, side))
    fy, fx = np.fft.fftfreq(side)[:, None], np.fft.fftfreq(side)
    odds = np.array(list(_KINDS.values()))[:, int(channels == 3)]
    kind = list(_KINDS)[rng.choice(len(odds), p=odds / odds.sum())]
    power = kind(rng, fy, fx)
    if rng.random() < {_grainy: 0.7, _interpolated: 0.6, _camera: 0.5}.get(kind, 0):
        power = power * _blotches(rng, fy, fx)
    if power.ndim == 2:
        power = np.stack([power / power.mean()] * channels)
        if kind is not _white or rng.random() < 0.2:  # colour is smoothed more than brightness
            blur = np.exp(-((2 * np.pi * rng.uniform(0, 1.2) * np.hypot(fy, fx)) ** 2)) + 0.02
            power[1:] *= (
                blur * log_uniform(rng, 0.1, 3) * rng.uniform(0.7, 1.3, (channels - 1, 1, 1))
            )
        elif rng.random() < 0.4:  # the colours share a part of it
            power[1:] *= log_uniform(rng, 0.1, 1)
    power = power[:channels] / power[:channels].mean()
    if kind in (_white, _grainy, _scanned) and rng.random() < 0.2:
        power = power + _lines(rng, fy, fx)
    return (power.transpose(0, 2, 1) if rng.random() < 0.3 else power) / power.mean()
