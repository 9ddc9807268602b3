"""How the still things of a movie change in brightness, however dimly; and where they move.

Changes are (frames, samples, height, width), in sigmas, and so is the still image but for frames.
"""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import fft
from torch import Tensor

from napari_gcbd.signal.filters import box, highest, ramp

_SPOT, _BODY, _BROAD = 2, 4, 16  # pixels in a cell. A mean `_near` it spans about three
_GROUND = 7  # cells. A body's light is what lies over the lowest of them
_POOLED = 25  # cells, whose changes are taken to have one spectrum in time
_RIDGE = 0.02  # of the light nearby. Fainter light has no brightness of its own
_UNSEEN = 0.15  # variances of the mean. Nor has light that the mean hardly shows
_SURE = (0.5, 2.5)  # standard errors, between which a frequency comes to count
_MISREAD = 0.03  # the error of the noise's power
_LOST = 0.07  # of the changes' height, if their spectrum is flat
_LONE = (3.0, 4.5)  # a body's energy over the mean nearby. A thin line reaches the first
_SEEN = (4.0, 6.0)  # its signal-to-noise ratio in the mean
_SHARP = (0.25, 0.4)  # the share of its energy that is fine: a FWHM of 6 to 4.5 pixels
_SLOW = 0.52  # radians a frame, at which a lone cell's changes are kept by half
_MOVING = (0.06, 0.15)  # of the still detail's power, between which it comes to count as moving
_SURELY_MOVING, _AROUND = (2.5, 4.0), 21  # standard errors, over so many cells
_PLAIN = 3.0  # variances, beyond which changes are surely no noise
_BRIEF = (4.0, 7.0)  # frames. The network sees so many itself, and the mean would leave a ghost


def _near(images: Tensor, cell: int, power: int = 1) -> Tensor:
    """A weighted mean round each cell. With a power of 2, its variance from white noise's."""
    line = images.new_tensor([0.25, 0.5, 0.25])
    cells = F.avg_pool2d(images.reshape(-1, 1, *images.shape[-2:]), cell, ceil_mode=True)
    means = F.conv2d(cells, (torch.outer(line, line) / cell**2)[None, None] ** power, padding=1)
    return cell**2 * means.view(*images.shape[:-2], *means.shape[-2:])


def _on_pixels(cells: Tensor, cell: int, like: Tensor) -> Tensor:
    pixels = F.interpolate(cells, scale_factor=float(cell), mode="bilinear")
    return pixels[..., : like.shape[-2], : like.shape[-1]]


def broad(images: Tensor) -> Tensor:
    """Their level, over about 50 pixels."""
    means = _near(images, _BROAD) / _near(torch.ones_like(images[:1]), _BROAD)
    return _on_pixels(means, _BROAD, images)


class Brightness:
    """Fits the light of the bodies in the still image to each frame, place by place.

    The amounts are filtered in time by S / (S + λ), where S is each frequency's signal-to-noise
    ratio nearby. Wiener's λ of 1 would freeze dim changes out. This one falls with S.
    """

    def __init__(
        self, changes: Tensor, still: Tensor, sigma: Tensor, chance: Tensor, spectral: bool
    ) -> None:
        """`chance` is a sample of noise alone."""
        ground = box(-highest(-F.avg_pool2d(still * sigma, _BODY, ceil_mode=True), _GROUND), 7)
        self._light = (still - _on_pixels(ground, _BODY, still) / sigma).clamp(min=0)
        self._detail, self._chance = still - broad(still * sigma) / sigma, chance
        energy = _near(self._light.square(), _BODY)
        # In squares, or the changes of a body that the mean does show would shrink too.
        self._energy = energy.hypot(_RIDGE * box(energy, _POOLED) + _UNSEEN / len(changes))
        cosines = fft.dct(np.eye(len(changes)), norm="ortho", axis=0)[1:]
        self._cosines = changes.new_tensor(cosines)
        # Flicker and bleaching are all over the frame, and would pass for changes of every body.
        self._local = changes - broad(changes * sigma) / sigma
        gains = torch.tensordot(self._local, self._detail[0], 3) / (self._detail.square().sum() + 1)
        self._local -= gains[:, None, None, None] * self._detail
        self._filter = self._least_filter()
        # A cube's lines are not its continuum's. The network would miss what a fit left of them.
        if not spectral:
            self._filter = self._filter.maximum(self._filter_for(self._spectra(self._local)))

    def _noise(self, weights: Tensor, cell: int) -> Tensor:
        """The variance of `_near(weights * changes)`."""
        white = _near(torch.ones_like(self._chance[:1]), cell, 2).mean()
        return _near(weights.square(), cell, 2) * _near(self._chance, cell).square().mean() / white

    def _spectra(self, changes: Tensor) -> Tensor:
        return torch.tensordot(self._cosines, _near(changes * self._light, _BODY), 1)

    def _filter_for(self, spectra: Tensor) -> Tensor:
        # A spectrum falls, so it is read a little lower, where it still stands out of the noise.
        places = torch.arange(3.0, len(spectra) + 3, device=spectra.device)
        alike = (1 - ((places[:, None] / places).log2() - 0.6).abs()).clamp(min=0) / places
        alike = F.normalize(alike, 1)
        noise = self._noise(self._light, _BODY) + 1e-12
        excess = torch.tensordot(alike, box(spectra.square(), _POOLED), 1) / box(noise, _POOLED) - 1
        cells = min(_POOLED, noise.shape[2]) * min(_POOLED, noise.shape[3])
        bodies = box(noise, _POOLED).square() / box(noise.square(), _POOLED) * cells / 4
        error = (2 * alike.square().sum(1)[:, None, None, None] / bodies.clamp(min=1)).sqrt()
        signal = excess * ramp(excess / (error + _MISREAD), _SURE)
        typical = signal.square().sum(0) / (signal.sum(0) + 1e-12)
        return signal / (signal + (_LOST * typical).clamp(0.01, 1))

    def _least_filter(self) -> Tensor:
        """That of lone bodies, whose changes no others can bear out, and bring little noise.

        A spot keeps every frequency, and so the input's light curve. A cell keeps the slow ones.
        """
        frames, energy = self._cosines.shape[1], self._energy
        lone = ramp(energy / box(energy, _GROUND), _LONE)
        lone *= ramp((frames * energy).sqrt() * 2 * _BODY, _SEEN)
        sharp = _near((self._light - box(self._light, 9)).clamp(min=0).square(), _BODY)
        spot = highest(lone * ramp(sharp / energy, _SHARP), 3)
        turns = torch.arange(1, frames, device=energy.device)[:, None, None, None] * np.pi / frames
        return spot.maximum(highest(lone, 3) / (1 + (turns / _SLOW) ** 4))

    def in_(self, changes: Tensor) -> Tensor:
        """The part of these changes that is brightness."""
        amounts = torch.tensordot(self._cosines.T, self._filter * self._spectra(changes), 1)
        return _on_pixels(amounts / self._energy, _BODY, changes).mul_(self._light)

    def stillness(self) -> Tensor:
        """From 1 to 0, where the still image's detail moves, or is there for a few frames only.

        Motion shows in the product of consecutive frames, less their brightness.
        """
        noise, frames = self._noise(torch.ones_like(self._light), _SPOT), len(self._local)
        detail = box(_near(self._detail - box(self._detail, 15), _SPOT).square() / noise, 3)

        def on_detail(power: Tensor, side: int) -> Tensor:
            return box((power * detail).sum(1), side) + 1e-9

        left = _near(self._local - self.in_(self._local), _SPOT)
        lasting = (left[1:] * left[:-1]).mean(0) / noise + 1 / frames  # their mean is gone
        moved, still = on_detail(lasting, _AROUND), on_detail(detail, _AROUND)
        error = (1.4 * still / frames).sqrt_() / _AROUND
        moving = ramp(moved / still, _MOVING) * ramp(moved / error, _SURELY_MOVING)
        changed = (_near(self._local, _SPOT).square_().mean(0) / noise - _PLAIN).clamp_(min=0)
        present = frames / (1 + (on_detail(changed, 5) - 1e-9) / on_detail(detail, 5))
        lacking = moving.maximum(highest(1 - ramp(present, _BRIEF), 5))
        return 1 - _on_pixels(box(lacking, 5)[None], _SPOT, self._light)
