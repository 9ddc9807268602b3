"""Simulated detectors: noise of variance curve(level) × field(place), with one spectrum."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from spectra import far_reaching, random_spectrum, stacked_spectrum
from torch import Tensor

from napari_gcbd.denoiser.scenes import log_uniform
from napari_gcbd.signal import bands

_FAR, _CMOS = 0.15, 0.2  # of the detectors
_DARK_PHOTONS = 0.02  # half a photon in a local mean's 25 pixels: the curve never reaches zero


def _log_field(rng: Generator, side: int) -> np.ndarray:
    """Of sigma: a vignette, the border of a tile or an amplifier, haze, or drizzling's moiré."""
    y, x = np.indices((side, side)) - rng.uniform(0.2, 0.8, (2, 1, 1)) * side
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    size, kind = rng.choice([-1, 1]) * log_uniform(rng, 0.1, 1.2), rng.random()
    if kind < 0.3:
        return size * along / max(side, 96)
    if kind < 0.7:
        step = 0.5 + 0.5 * np.tanh(along / log_uniform(rng, 0.2, 6))
        return size * step * (across > 0 if rng.random() < 0.4 else 1)
    if kind < 0.9:
        return size * np.exp(-(x**2 + y**2) / (2 * rng.uniform(10, 40) ** 2))
    return 0.25 * size * np.cos(along / rng.uniform(2, 8)) * np.cos(across / rng.uniform(2, 8))


def _skew_passed(power: np.ndarray) -> np.ndarray:
    """The share of white noise's skew that is left after the filter h: Σh³ / (Σh²)^1.5."""
    kernel = np.fft.ifft2(np.sqrt(power)).real
    return (np.sum(kernel**3, (1, 2)) / np.sum(kernel**2, (1, 2)) ** 1.5).clip(0.2, 1)


class SimulatedNoise:
    """One detector for each crop: variance = (sigma · field)² · (floor + share · level) ^ exponent.

    `sigma` is the noise at `level`. In colour, those that are `stacked` hold a mean of demosaiced
    frames. Some have noise that the spectrum of a block does not describe.
    """

    def __init__(
        self,
        rng: Generator,
        sigma: Tensor,
        level: Tensor,
        channels: int,
        side: int,
        stacked: np.ndarray,
        white: np.ndarray,
    ):
        crops = len(sigma)

        def each(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).float().view(crops, -1, 1, 1)

        kind = rng.random(crops)
        few = (sigma > level).flatten().numpy() & (rng.random(crops) < 0.7)
        kind[few] = 0.2 * rng.random(few.sum())
        bare = (kind < 0.12) & ((channels == 1) | few)  # counts, with no read noise or excess
        shot = np.where(
            kind < 0.5, 1 - 10 ** rng.uniform(-2.3, 0, crops), rng.uniform(0, 0.8, crops)
        )
        shot = np.where(bare, 1, np.where(kind < 0.78, shot, 0))
        self.share = each(shot) / level
        self.floor = each(1 - shot)
        # Gamma-encoded and stretched images have noise that grows slowly, or falls. Speckle's is
        # in proportion to the signal.
        bent = np.where(kind < 0.73, rng.uniform(-0.8, 0.8, crops), rng.uniform(1.2, 2, crops))
        self.exponent = each(np.where((kind > 0.6) & (kind < 0.78), bent, 1))
        self.sigma = sigma * each(rng.uniform(0.8, 1.2, (crops, channels)))
        self.counted = each(1.0 * (kind < 0.45))
        self.excess = each(rng.uniform(0, 1.1, crops) * (rng.random(crops) < 0.7) * ~bare)
        # Each pixel of a CMOS sensor has its own amplifier, and some are much noisier than others.
        self.uneven = each(rng.uniform(0.1, 0.5, crops) * (rng.random(crops) < _CMOS) * ~bare)
        self.gain = (self.sigma**2 * self.share / (1 + self.excess**2)).clamp(min=1e-6)
        self.error = each(rng.normal(1, 0.035, crops))
        self.slope_error = each(rng.lognormal(0, 0.2, crops))
        white = white | bare
        self.power = np.stack([random_spectrum(rng, side, channels, own) for own in white])
        self.stacked = stacked & ~white & (channels == 3)
        self.reaches_far = ~white & ~self.stacked & (rng.random(crops) < _FAR)
        for i in np.flatnonzero(self.reaches_far):
            self.power[i] += far_reaching(rng, side) * self.power[i].mean((1, 2), keepdims=True)
            self.power[i] /= self.power[i].mean()
        # Noise is drawn with a power for each row of a basis: opponent colours, or R, G and B.
        opponent = bands.opponent_basis(channels)
        self._bases, self._drawn = np.tile(opponent, (crops, 1, 1)), self.power.copy()
        for i in np.flatnonzero(self.stacked):
            self._bases[i], self._drawn[i] = np.eye(3), stacked_spectrum(rng, side)
            self.power[i] = np.tensordot(opponent**2, self._drawn[i], 1)
        # A filter that spreads each photon over n pixels leaves the skew of n times fewer photons.
        spread = _skew_passed(self._drawn[:, 0]) ** -rng.uniform(1, 2.6, crops)
        self.lumps = each(spread * 2 ** (rng.uniform(-0.7, 1.6, crops).clip(0) * ~bare))
        fields = [_log_field(rng, side) * (rng.random() < 0.22) for _ in range(crops)]
        self.field = torch.from_numpy(np.stack(fields)[:, None]).float().exp()
        # Correlated noise resembles scene, so it is measured less well. In colour it comes from a
        # camera's processing, which also makes its strength vary in ways that no curve follows.
        self.vague = (self.power.std((1, 2, 3)) > 0.8) * np.where(
            self.stacked | (channels == 1), 0.4, 1
        )
        self.error *= each(np.exp(self.vague * rng.normal(0, 0.1, crops)))
        self.rng = rng

    def follow_scene(self, clean: Tensor) -> None:
        """A camera's processing leaves more noise in some colours, and wherever there is detail."""
        crops, channels, side, _ = clean.shape
        shade = F.avg_pool2d(clean, 4)
        detail = (F.avg_pool2d(clean**2, 4) - shade**2).mean(1, keepdim=True).clamp(min=0).sqrt()
        detail = F.avg_pool2d(detail, 3, 1, 1, count_include_pad=False)
        shade = (shade - shade.mean((2, 3), keepdim=True)) / (shade.std((2, 3), keepdim=True) + 0.1)
        mixing = torch.randn(crops, channels, channels) + torch.randn(crops, 1, channels)
        uneven = 0.7 * torch.einsum("noc,nchw->nohw", mixing, shade) / channels**0.5
        uneven += 0.7 * F.interpolate(torch.randn(crops, 1, 3, 3), side // 4, mode="bilinear")
        by_colour, by_detail = torch.rand(2, crops, 1, 1, 1)
        log = 0.3 * by_colour * uneven.clamp(-2, 2)
        log += 0.6 * by_detail * (detail / self.sigma / 2).tanh()
        processed = torch.from_numpy(self.vague == 1).view(-1, 1, 1, 1)
        self.field = self.field * F.interpolate(log * processed, side, mode="bilinear").exp()

    def _base(self, level: Tensor) -> Tensor:
        dark = _DARK_PHOTONS * self.counted * self.gain * self.field**2
        return self.floor + self.share * level.maximum(dark)

    def sigma_at(self, level: Tensor) -> Tensor:
        return self.field * self.sigma * self._base(level) ** (self.exponent / 2)

    def slope_at(self, level: Tensor) -> Tensor:
        """d(variance)/d(level) / sigma."""
        return self.sigma_at(level) * self.exponent * self.share / self._base(level)

    def draw(self, clean: Tensor) -> Tensor:
        """Poisson counts, each with a gamma-distributed gain; read noise; then the spectrum."""
        sigma = self.sigma_at(clean)
        white = torch.randn_like(clean) * torch.exp(
            self.uneven * torch.randn_like(clean) - self.uneven**2
        )
        gain = self.gain * self.field**2
        photons = (clean.clamp(min=0) / (gain * self.lumps)).clamp(max=400)
        counts, scatter = torch.poisson(photons * self.counted), self.excess**2 + 1e-6
        amplified = scatter * torch.from_numpy(self.rng.gamma(counts / scatter)).float()
        shot = gain * self.lumps.sqrt() * (amplified - photons)
        counted = (shot + self.field * self.sigma * self.floor.sqrt() * white) / sigma
        white = torch.where(
            (self.counted > 0) & (photons < 400) & (self.gain > 1e-6), counted, white
        )
        speckle = (torch.randn(3, *clean.shape).square().sum(0) - 3) / 6**0.5
        white = torch.where(self.exponent > 1.6, speckle, white)
        basis = torch.from_numpy(self._bases).float()
        amplitude = torch.from_numpy(self._drawn[..., : clean.shape[-1] // 2 + 1]).float().sqrt()
        spectrum = torch.fft.rfft2(torch.einsum("noc,nchw->nohw", basis, white)) * amplitude
        return sigma * torch.einsum("noc,nohw->nchw", basis, torch.fft.irfft2(spectrum))

    def measured_spectrum(self, power: np.ndarray) -> np.ndarray:
        """A little wrong, as a blind reading is."""
        spread = 0.03 + 0.25 / (1 + np.add.outer(*[np.arange(bands.SIZE)] * 2))
        power = power * np.exp(spread * self.rng.standard_normal(power.shape))
        level_error, tilt = self.rng.normal(0, 0.3, (2, *power.shape[:2], 1, 1))
        tilt = tilt * np.exp(-np.hypot(*np.indices(power.shape[2:])) / 4)
        power *= np.exp(self.vague[:, None, None, None] * (0.6 * level_error + tilt))
        return power / power.mean((1, 2, 3), keepdims=True)
