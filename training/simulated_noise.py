"""The range of detector noise that the base weights are trained on."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from napari_gcbd.blocks import bands
from napari_gcbd.denoiser.scenes import log_uniform


def _correlated(rng: Generator, fy: np.ndarray, fx: np.ndarray, width: float) -> np.ndarray:
    radius = (
        2 * np.pi * width * np.hypot(fy * rng.uniform(0.85, 1.15), fx * rng.uniform(0.85, 1.15))
    )
    power = np.exp(-(radius ** rng.uniform(1.3, 2.6)))
    if rng.random() < 0.7:  # demosaicing and in-camera smoothing leave a long tail of correlation
        tail = (radius * rng.uniform(1.5, 5)) ** rng.uniform(0.7, 1.8)
        power += log_uniform(rng, 0.3, 10) * np.exp(-tail)
    return power / power.mean() + log_uniform(rng, 0.003, 0.4)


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
        tail = log_uniform(rng, 0.05, 2) * np.exp(-((radius * rng.uniform(2, 5)) ** 1.3))
        return np.exp(-(radius**exponent)) + tail

    width, floor = rng.uniform(0.45, 1.1), log_uniform(rng, 0.001, 0.03)
    brightness = band(width, rng.uniform(1.8, 3.2)) + floor
    colour = band(width * rng.uniform(1.3, 4), rng.uniform(1.4, 2.6)) * log_uniform(rng, 0.2, 4)
    power = np.stack([brightness, *(colour * rng.uniform(0.5, 1.5) + floor / 3 for _ in "uv")])
    return power / power.mean()


def random_spectrum(rng: Generator, side: int, channels: int) -> np.ndarray:
    """FFT power of each opponent channel, with a mean of one."""
    fy, fx = np.fft.fftfreq(side)[:, None], np.fft.fftfreq(side)
    kind, width = rng.random(), rng.uniform(0.3, 0.95)
    if channels == 3 and kind < 0.55:
        return _camera(rng, fy, fx)
    if channels == 1 and kind < 0.12:
        power = _interpolated(rng, fy, fx)[None]
    elif kind < (0.38 if channels == 1 else 0.75):
        widths = width * np.array([1, *[rng.uniform(1, 2.2)] * (channels - 1)])
        power = np.stack([_correlated(rng, fy, fx, w) for w in widths])
    else:  # white, or a scanner's detector that lags along the row
        lag = rng.choice([0, rng.uniform(0, 0.12), rng.uniform(-0.1, 0.4)])
        power = np.ones((channels, side, 1)) * (1 + 2 * lag * np.cos(2 * np.pi * fx))
    if rng.random() < 0.18:
        power = power + _lines(rng, fy, fx)
    if channels == 3 and kind < 0.8:
        power[1:] *= log_uniform(rng, 0.03, 1) * rng.uniform(0.7, 1.3, (2, 1, 1))
    return (power.transpose(0, 2, 1) if rng.random() < 0.3 else power) / power.mean()


class SimulatedNoise:
    """One detector for each crop: variance = sigma² · (floor + share · level) ^ exponent."""

    def __init__(self, rng: Generator, sigma: Tensor, level: Tensor, channels: int, side: int):
        crops = len(sigma)

        def each(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).float().view(crops, -1, 1, 1)

        kind = rng.random(crops)
        shot = np.where(
            kind < 0.5, 1 - 10 ** rng.uniform(-2.3, 0, crops), rng.uniform(0, 0.8, crops)
        )
        self.share = each(np.where(kind < 0.75, shot, 0)) / level
        self.floor = 1 - self.share * level
        # Gamma-encoded and stretched images have noise that grows slowly, or falls.
        self.exponent = each(
            np.where((kind > 0.6) & (kind < 0.75), rng.uniform(-0.8, 0.8, crops), 1)
        )
        self.sigma = sigma * each(rng.uniform(0.85, 1.15, (crops, channels)))
        self.counted = each(1.0 * (kind < 0.45))
        self.excess = each(rng.uniform(0, 0.6, crops) * (rng.random(crops) < 0.7))
        self.error = each(rng.normal(1, 0.035, crops))
        self.slope_error = each(rng.lognormal(0, 0.2, crops))
        self.power = np.stack([random_spectrum(rng, side, channels) for _ in range(crops)])
        # Correlated noise resembles scene, so it is measured less well. In colour it comes from a
        # camera's processing, which also makes its strength vary in ways that no curve follows.
        self.vague = (self.power.std((1, 2, 3)) > 0.8) * (1 if channels == 3 else 0.4)
        self.error *= each(np.exp(self.vague * rng.normal(0, 0.1, crops)))
        self.uneven = each(self.vague * rng.uniform(0, 0.35, crops))
        self.rng = rng

    def _unevenness(self, clean: Tensor) -> Tensor:
        """A gain on the noise that follows the scene's colour, and drifts across the field."""
        crops, channels, side, _ = clean.shape
        shade = F.avg_pool2d(clean, 4)
        shade = (shade - shade.mean((2, 3), keepdim=True)) / (shade.std((2, 3), keepdim=True) + 0.1)
        mixing = torch.randn(crops, channels, channels) + torch.randn(crops, 1, channels)
        field = 0.7 * torch.einsum("noc,nchw->nohw", mixing, shade) / channels**0.5
        field += 0.7 * F.interpolate(torch.randn(crops, 1, 3, 3), side // 4, mode="bilinear")
        gain = torch.exp(self.uneven * F.interpolate(field, side, mode="bilinear").clamp(-2, 2))
        return gain / gain.square().mean((2, 3), keepdim=True).sqrt()

    def _base(self, level: Tensor) -> Tensor:
        return self.floor + self.share * level.clamp(min=0)

    def sigma_at(self, level: Tensor) -> Tensor:
        return self.sigma * self._base(level) ** (self.exponent / 2)

    def draw(self, clean: Tensor) -> Tensor:
        """Poisson counts with a photomultiplier's excess, plus read noise, then the spectrum."""
        sigma, white = self.sigma_at(clean), torch.randn_like(clean)
        gain = (self.sigma**2 * self.share / (1 + self.excess**2)).clamp(min=1e-6)
        photons = (clean.clamp(min=0) / gain).clamp(max=400)
        counts = torch.poisson(photons * self.counted)
        shot = gain * (counts - photons + self.excess * counts.sqrt() * torch.randn_like(clean))
        counted = (shot + self.sigma * self.floor.sqrt() * white) / sigma
        white = torch.where((self.counted > 0) & (photons < 400) & (gain > 1e-6), counted, white)
        basis = torch.from_numpy(bands.opponent_basis(clean.shape[1])).float()
        amplitude = torch.from_numpy(self.power[..., : clean.shape[-1] // 2 + 1]).float().sqrt()
        spectrum = torch.fft.rfft2(torch.einsum("oc,nchw->nohw", basis, white)) * amplitude
        shaped = torch.einsum("oc,nohw->nchw", basis, torch.fft.irfft2(spectrum))
        return sigma * self._unevenness(clean) * shaped

    def as_measured(self, level: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Sigma, slope and signature, each a little wrong, as a blind estimate is."""
        signature = torch.from_numpy(bands.signature(self.measured_spectrum()))
        return *self.measured_curve(level), signature

    def measured_curve(self, level: Tensor) -> tuple[Tensor, Tensor]:
        sigma = self.sigma_at(level) * self.error
        return sigma, sigma * self.exponent * self.share / self._base(level) * self.slope_error

    def measured_spectrum(self) -> np.ndarray:
        power = bands.block_power(self.power)
        doubt = 0.03 + 0.3 / (1 + np.add.outer(*[np.arange(bands.SIZE)] * 2))
        power = power * np.exp(doubt * self.rng.standard_normal(power.shape))
        level_error, tilt = self.rng.normal(0, 0.3, (2, *power.shape[:2], 1, 1))
        tilt = tilt * np.exp(-np.hypot(*np.indices(power.shape[2:])) / 4)
        power *= np.exp(self.vague[:, None, None, None] * (0.6 * level_error + tilt))
        return power / power.mean((1, 2, 3), keepdims=True)
