"""The network that reads the noise in an image: its strength at each place, and its spectrum.

It sees only differences over a local scale, so gain and offset pass through exactly. Told the
spectrum, it tells noise from texture better; so an image is read twice, first for the spectrum.
Each answer comes with its uncertainty: the scale of a Laplace distribution of its error. The second
reading also says whether the grain that the spectrum describes is noise at all.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_gcbd.learning.network.inputs import asinh
from napari_gcbd.learning.network.trunk import CONTEXT, Block
from napari_gcbd.learning.network.whitening import whitened
from napari_gcbd.signal import bands
from napari_gcbd.signal.filters import mean_around

CELL = 4  # pixels along the side of each place that is read
_BANDS = bands.BANDS**2
_FINE, _MIDDLE, _COARSE, _HIDDEN = 32, 48, 80, 192
_LEAST_SCALE = 1e-3  # in working units, where neighbours differ by about one


class Cells(NamedTuple):
    """Each is (n, samples, height / 4, width / 4)."""

    level: Tensor
    log_sigma: Tensor
    uncertainty: Tensor


class Votes(NamedTuple):
    """What the places say of the spectrum: (n, entries). Those of several windows add up."""

    total: Tensor
    weight: Tensor


class Belief(NamedTuple):
    """Each is (n, 1, height / 8, width / 8). The weighted mean of `log_odds` is the image's."""

    log_odds: Tensor  # that the spectrum which the reader was told suits better than a white one
    weight: Tensor


def _enlarged(cells: Tensor) -> Tensor:
    return F.interpolate(cells, scale_factor=CELL, mode="bilinear")


def _softened(x: Tensor) -> Tensor:
    """Linear for noise, and never past eight: a star must not swamp what is beside it."""
    return x * x.square().div_(64).add_(1).rsqrt_()


def _constant(matrix: np.ndarray, like: Tensor) -> Tensor:
    return torch.from_numpy(matrix.astype(np.float32)).to(like.device)


def _band_powers(opponent: Tensor) -> Tensor:
    """(n, samples · 49, height / 8, width / 8): of each place's block."""
    dct, pool = (_constant(matrix, opponent) for matrix in (bands.DCT, bands.POOL))
    padded = F.pad(opponent, (4, 4, 4, 4), mode="reflect")
    across = padded.unfold(3, bands.SIZE, 8).contiguous() @ dct.T
    # Whole rows of blocks are multiplied from the left, which spares a transposed copy.
    power = (dct @ across.flatten(3).unfold(2, bands.SIZE, 8).transpose(-1, -2)).square_()
    pooled = (pool @ power).unflatten(4, (-1, bands.SIZE)) @ pool.T
    return pooled.permute(0, 1, 3, 5, 2, 4).flatten(1, 3)


def _form(white: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """The whitened image and its size, for each pixel; and its strength, for each cell."""
    own = F.avg_pool2d(white.abs(), CELL).add_(_LEAST_SCALE)
    around = mean_around(own, 5)
    pixels = _softened(white / _enlarged(around))
    cells = 2 * (own / around + 0.02).log(), (around / scale).log()
    return torch.cat([pixels, pixels.abs() - 1], 1), torch.cat(cells, 1)


class _Ends(nn.Module):
    """The layers that depend on the number of samples."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        spectrum = samples * _BANDS
        self.pixels = nn.Conv2d(2 * samples, _FINE, 6, stride=2, padding=2)
        self.cells = nn.Conv2d(3 * samples + 1, _MIDDLE, 3, padding=1)
        self.white_pixels = nn.Conv2d(2 * samples, _FINE, 4, stride=2, padding=1, bias=False)
        self.white_cells = nn.Conv2d(2 * samples, _MIDDLE, 3, padding=1, bias=False)
        self.blocks = nn.Conv2d(spectrum, _COARSE, 1)
        self.embed = nn.Sequential(
            nn.Linear(samples * bands.SIGNATURE_LENGTH + 1, _COARSE),
            nn.SiLU(),
            nn.Linear(_COARSE, CONTEXT),
        )
        self.sigma = nn.Conv2d(_FINE, 2 * samples, 1)
        self.vote = nn.Conv2d(_COARSE, 2 * spectrum + 1, 1)
        self.belief = nn.Conv2d(_COARSE, 2, 1)
        self.spectrum = nn.Sequential(
            nn.Linear(spectrum + _COARSE, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, 2 * spectrum),
        )
        zeroed = self.white_pixels, self.white_cells, self.sigma, self.vote, self.belief
        for layer in (*zeroed, self.spectrum[-1]):
            nn.init.zeros_(layer.get_parameter("weight"))


class Reader(nn.Module):
    """For images in working units, whose sides are multiples of 8. Grey and colour share it."""

    def __init__(self) -> None:
        super().__init__()
        self.stems = nn.ModuleDict({str(samples): _Ends(samples) for samples in (1, 3)})
        self.to_middle = nn.Conv2d(_FINE, _MIDDLE, 4, stride=2, padding=1)
        self.middle = Block(_MIDDLE)
        self.to_coarse = nn.Conv2d(_MIDDLE, _COARSE, 2, stride=2)
        self.coarse = nn.ModuleList(Block(_COARSE, dilation) for dilation in (1, 3, 2))
        self.up = nn.ConvTranspose2d(_COARSE, _MIDDLE, 2, stride=2)
        self.last = nn.Conv2d(_MIDDLE, _FINE, 3, padding=1)

    def _ends(self, samples: int) -> _Ends:
        ends = self.stems[str(samples)]
        assert isinstance(ends, _Ends)
        return ends

    def forward(
        self, image: Tensor, signature: Tensor, usable: Tensor | None = None
    ) -> tuple[Cells, Belief, Votes | None]:
        """`signature` is a `conditioning`. The cells that are `usable` vote."""
        ends = self._ends(int(image.shape[1]))
        level, fine = F.avg_pool2d(image, CELL), image - mean_around(image, 3)
        own = F.avg_pool2d(fine.abs(), CELL).add_(_LEAST_SCALE)
        grey = own.mean(1, keepdim=True)
        near, wide = mean_around(grey, 3), mean_around(grey, 9)
        scale = near + 0.3 * wide
        inverse = _enlarged(1 / scale)
        pixels = _softened(torch.cat([fine * inverse, (image - _enlarged(level)) * inverse / 2], 1))
        above = (asinh((level - mean_around(level, side)) / scale) for side in (3, 9))
        cells = torch.cat([*above, (own / scale + 0.02).log(), (near / wide).log()], dim=1)
        block_scale = F.avg_pool2d(scale, 2).log()
        # 16 bits lose the noise on a bright level.
        with torch.autocast("cuda" if image.is_cuda else "cpu", enabled=False):
            basis = _constant(bands.opponent_basis(int(image.shape[1])), image)
            opponent = torch.einsum("os,nsyx->noyx", basis, image)
            powers = (_band_powers(opponent) * (-2 * block_scale).exp()).clamp_(1e-4, 1e4).log_()
            white, white_cells = _form(whitened(opponent, signature[:, :-1]), scale)

        context = ends.embed(signature)
        x = ends.pixels(pixels.contiguous(memory_format=torch.channels_last))
        x += ends.white_pixels(white.contiguous(memory_format=torch.channels_last))
        middle = self.to_middle(F.relu_(x)) + ends.cells(cells) + ends.white_cells(white_cells)
        middle = self.middle(middle, context)
        coarse = self.to_coarse(middle) + ends.blocks(powers / 2)
        for block in self.coarse:
            coarse = block(coarse, context)
        x = F.relu_(self.last(self.up(coarse).add_(middle)))
        ratio, spread = ends.sigma(x).float().chunk(2, dim=1)
        read = Cells(level, scale.log() + ratio, _uncertainty(spread))
        normed = coarse.float() * coarse.float().square().mean(1, keepdim=True).add(1e-6).rsqrt()
        odds, emphasis = ends.belief(normed).float().chunk(2, dim=1)
        belief = Belief(odds, (3 * (emphasis / 3).tanh()).exp())
        if usable is None:
            return read, belief, None
        log_sigma = F.avg_pool2d(read.log_sigma.detach().mean(1, keepdim=True), 2)
        powers = powers + 2 * (block_scale - log_sigma)
        excess, attention = ends.vote(coarse).float().tensor_split([powers.shape[1]], dim=1)
        weight = (6 * (attention / 6).tanh()).exp() * F.avg_pool2d(usable, 2) ** 4
        weight = torch.cat([weight[:, 1:], weight[:, :1].expand_as(coarse)], dim=1)
        values = torch.cat([powers + excess, normed], dim=1)
        return read, belief, Votes((weight * values).sum((2, 3)), weight.sum((2, 3)))

    def spectrum(self, votes: Votes) -> tuple[Tensor, Tensor]:
        """The log of each band's power, with a mean power of one; and its uncertainty.

        Each is (n, samples, 7, 7).
        """
        means = votes.total / (votes.weight + 1e-12)
        measured = means[:, :-_COARSE].unflatten(1, (-1, _BANDS))
        # A block's mean says nothing of the noise.
        measured = torch.cat([measured[..., 1:2], measured[..., 1:]], dim=2)
        inputs = torch.cat([measured.flatten(1) / 2, means[:, -_COARSE:]], dim=1)
        correction, spread = self._ends(measured.shape[1]).spectrum(inputs).chunk(2, dim=1)
        log_power = measured + correction.view_as(measured)
        shares = torch.from_numpy(bands.BAND_SIZES.ravel() / bands.SIZE**2).to(log_power)
        log_power = log_power - (log_power.exp() @ shares).mean(1).log()[:, None, None]
        shape = len(means), -1, bands.BANDS, bands.BANDS
        return log_power.view(shape), _uncertainty(spread).view(shape)


def _uncertainty(output: Tensor) -> Tensor:
    return 0.01 + 0.3 * F.softplus(output)


def conditioning(spectrum: np.ndarray) -> Tensor:
    """What the reader is told of a spectrum: (1, entries)."""
    return torch.from_numpy(np.r_[bands.signature(spectrum), np.float32(2)])[None]


def blind(samples: int, correlated: bool = False) -> Tensor:
    """In place of a `conditioning`: nothing is known, or only that the noise is `correlated`."""
    unknown = torch.zeros(1, samples * bands.SIGNATURE_LENGTH)
    return F.pad(unknown, (0, 1), value=-2.0 * correlated)
