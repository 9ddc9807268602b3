"""One channel's denoiser, applied to one tile."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.arrays.bad_pixels import filled, plateaus, saturated_cores
from napari_gcbd.arrays.tiles import middle_of, whole_box
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.cells import SMALLEST_SIDE, in_cells, read_cells
from napari_gcbd.blocks.profile.field import log_field, on_pixels, widened
from napari_gcbd.blocks.profile.known_variance import MapMeaning
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.blocks.profile.table import NoiseTable
from napari_gcbd.denoiser import precision, rolling_bands
from napari_gcbd.denoiser.keeping.lattice import Lattice
from napari_gcbd.denoiser.keeping.plane import noise_alone
from napari_gcbd.denoiser.keeping.spectral_peaks import find_lattice, taken_for_noise
from napari_gcbd.denoiser.margin import margin
from napari_gcbd.denoiser.transfer import download, upload
from napari_gcbd.denoiser.views import SHIFTED, TURNED, View
from napari_gcbd.learning.devices import has_bf16, mixed_precision
from napari_gcbd.learning.network.inputs import Exposure, local_mean
from napari_gcbd.learning.network.unet import WIDTHS, UNet
from napari_gcbd.presets import MOST_VIEWS

TRIED_SIDE = 256  # of a plane's middle, where it is seen which waves the network keeps


@dataclass(frozen=True)
class NetworkOptions:
    """How a network is applied. A model file that does not name one has its default."""

    views: int = 1  # the result is the mean over this many
    margin: bool = False  # on sigma, where the reader was unsure of it
    # Whether it can borrow from them: "known", "never", or "unlearned" until it is tuned again.
    neighbours: str = "known"

    def __post_init__(self) -> None:
        if self.neighbours not in ("known", "never", "unlearned"):
            raise ValueError("neighbours must be known, never or unlearned")
        if self.views not in range(1, MOST_VIEWS + 1):
            raise ValueError(f"views must be 1 to {MOST_VIEWS}")


class Prepared(NamedTuple):
    """Planes on the device, with the samples of one after those of another."""

    values: Tensor  # in working units, with bad pixels filled
    good: Tensor
    field: Tensor  # the factor on the curve's sigma that the network is told


@dataclass(frozen=True)
class ChannelDenoiser:
    profile: NoiseProfile
    network: nn.Module
    options: NetworkOptions = NetworkOptions()
    bf16: bool = False
    map_meaning: MapMeaning | None = None  # of the image at hand's variance; none if not believed
    lattice: Lattice | None = ()  # of the image at hand. With none, each plane's own is found
    rolling: Lattice = ()  # the bands on the stack at hand, which go before all else

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def is_wide(self) -> bool:
        """Whether the network needs more memory for a tile than the base one."""
        return not isinstance(self.network, UNet) or self.network.widths > WIDTHS["base"]

    @cached_property
    def table(self) -> NoiseTable:
        return NoiseTable(self.profile, self.device)

    @property
    def can_borrow(self) -> bool:
        return isinstance(self.network, UNet) and self.options.neighbours != "never"

    @cached_property
    def views(self) -> Sequence[View]:
        """A noise with a direction would be another noise once turned."""
        return (TURNED if self.profile.is_white else SHIFTED)[: self.options.views]

    def on(self, device: torch.device) -> "ChannelDenoiser":
        """A copy on another device; the model itself stays on the CPU, and can be shared."""
        if device == self.device:
            return self
        return replace(self, network=deepcopy(self.network).to(device))

    @cached_property
    def fastest(self) -> "ChannelDenoiser":
        """In bf16, if that is faster on this device and gives the same result."""
        if not has_bf16(self.device):
            return self
        exact, fast = (replace(self, options=NetworkOptions(), bf16=flag) for flag in (False, True))
        apart = precision.disagreement(self.profile, exact.noise_in, fast.noise_in)
        return replace(self, bf16=apart < precision.AGREEMENT)

    def arrays(self) -> dict[str, NDArray]:
        """Every number that decides the result."""
        weights = {f"network.{name}": w.numpy() for name, w in self.network.state_dict().items()}
        return weights | self.profile.arrays()

    def noise_in(self, values: NDArray, variance: NDArray | None = None) -> NDArray:
        """The noise to take from (samples, height, width), in its units; zero on bad pixels.

        `variance` has that shape too. It is right up to a factor, and NaN where it is unknown.
        """
        return self._noise_in(values, variance, self.lattice_of(values))

    def noise_in_each(self, planes: NDArray) -> NDArray:
        """`noise_in` for (planes, samples, height, width), at once: small ones are slow alone."""
        noise, lattices = np.empty(planes.shape), [self.lattice_of(plane) for plane in planes]
        for lattice in set(lattices):
            alike = [own == lattice for own in lattices]
            noise[alike] = self._noise_in(planes[alike], None, lattice)
        return noise

    def field_in(self, values: NDArray, variance: NDArray | None = None) -> NDArray:
        """The factor on the curve's sigma at each pixel, as `noise_in` reads it."""
        known, good = self.prepared(values)
        with torch.inference_mode():
            plane, kept = upload(known, self.device), upload(good, self.device)
            return download(self._field(plane, kept, variance))

    def bands_in(self, planes: NDArray) -> NDArray:
        """Those that roll over (planes, samples, height, width); zero on bad pixels."""
        good = self._good(planes)
        return rolling_bands.bands_in(np.where(good, planes, np.nan), self.rolling) * good

    def lattice_of(self, values: NDArray) -> Lattice:
        return self.erased(find_lattice(values), values) if self.lattice is None else self.lattice

    def erased(self, lattice: Lattice, values: NDArray) -> Lattice:
        """Those of a plane's waves that must be given back. Its middle is tried without that."""
        values = values[middle_of(whole_box(values.shape), "SYX", TRIED_SIDE)]
        if not lattice or np.isnan(values).any(0).all():
            return lattice
        return taken_for_noise(lattice, values, self._noise_in(values, None, ()))

    def _noise_in(self, values: NDArray, variance: NDArray | None, lattice: Lattice) -> NDArray:
        known, good = self.prepared(values)
        if not good.any():
            return np.zeros(values.shape, np.float32)
        with torch.inference_mode():
            noise = download(self.alone(self.read(known, good, variance), lattice))
        return noise.reshape(values.shape) * self.profile.units.scale[:, None, None]

    def working_noise(self, plane: Tensor, good: Tensor) -> Tensor:
        """The noise of a `prepared` plane, in working units.

        `gcbd export` traces this. So the pixels stay in torch, and no branch depends on them.
        """
        return self.alone(self.with_field(plane, good), ())

    def read(self, known: NDArray, good: NDArray, variance: NDArray | None = None) -> Prepared:
        """Of what `prepared` gave. Only a single plane may have a variance."""
        plane, kept = (upload(part, self.device).flatten(0, -3) for part in (known, good))
        return self.with_field(plane, kept, variance)

    def with_field(self, plane: Tensor, good: Tensor, variance: NDArray | None = None) -> Prepared:
        field = self._field(plane, good, variance)
        if self.options.margin:
            field = field * margin(plane, field, self.table, self.profile)
        return Prepared(plane, good, field)

    def exposure(self, prepared: Prepared, view: View) -> Exposure:
        """As a batch of planes."""
        batch, parts = (-1, len(self.profile.curves)), (prepared.values, prepared.field)
        plane, field = (view.of(part).unflatten(0, batch) for part in parts)
        mean = local_mean(plane)
        return Exposure(plane, mean, self.table.maps(mean, field))

    def sigma_of(self, prepared: Prepared) -> Tensor:
        return self.table.sigma(local_mean(prepared.values)) * prepared.field

    def kept(self, noise: Tensor, sigma: Tensor, prepared: Prepared, lattice: Lattice) -> Tensor:
        """The part of the network's noise that is taken away."""
        if not isinstance(self.network, UNet):
            return noise * prepared.good
        return noise_alone(noise, prepared.values, sigma, prepared.good, lattice)

    def alone(self, prepared: Prepared, lattice: Lattice) -> Tensor:
        """The noise of planes that have no neighbours."""
        found = [self._predict(prepared, view) for view in self.views]
        noise, sigma = (mean_of(parts) for parts in zip(*found, strict=True))
        return self.kept(noise, sigma, prepared, lattice)

    def prepared(self, values: NDArray) -> tuple[NDArray, NDArray]:
        """In working units with bad pixels filled, and which pixels are good."""
        good, known = self._good(values), self._working(values)
        if not good.all():
            known = filled(known.astype(np.float64), good).astype(np.float32)
        return known, good

    def _field(self, plane: Tensor, good: Tensor, variance: NDArray | None = None) -> Tensor:
        """What a map of variance says, and then whatever the reader finds beyond that."""
        if not isinstance(self.network, UNet) or min(plane.shape[1:]) < SMALLEST_SIDE:
            return torch.ones_like(plane)
        with mixed_precision(self.device, self.bf16):
            reading = read_cells(plane, good.float(), self.profile.spectrum)
        expected = self.table.sigma(reading.level).log()
        # Where the reader is apt to take specimen for noise, it may only lower sigma.
        most = 0 if self.profile.basis == "differences" or self.profile.keeps_grain else math.inf
        if variance is None or self.map_meaning is None:
            read = widened(log_field(reading, expected)).clamp(max=most)
            return on_pixels(read.exp(), *plane.shape[1:])
        given = self.map_meaning.log_field(variance, self.table.sigma(local_mean(plane)))
        rest = widened(log_field(reading, expected + in_cells(given))).clamp(max=most)
        return given.add_(on_pixels(rest, *plane.shape[1:])).exp_()

    def preview(self, window: Window) -> tuple[NDArray, NDArray]:
        """The middle of a window's first sample, before and after."""
        top, left = (max(0, length // 2 - 64) for length in window.values.shape[1:])
        before = window.values[:, top : top + 128, left : left + 128]
        return before[0], (before - self.noise_in(before))[0]

    def _good(self, values: NDArray) -> NDArray:
        good, profile = ~np.isnan(values), self.profile
        drops = np.broadcast_to(profile.saturation_drops, values.shape[:-2])
        for at, drop in np.ndenumerate(drops):
            good[at] &= ~(plateaus(values[at], profile.sparse) | saturated_cores(values[at], drop))
        return good

    def _working(self, values: NDArray) -> NDArray:
        """The offset goes while the values are float64, so a large one costs no precision."""
        working = self.profile.units.convert(values)
        return working.clip(-1e9, 1e9, out=np.empty(values.shape, np.float32))

    def _predict(self, prepared: Prepared, view: View) -> tuple[Tensor, Tensor]:
        """The network's noise, and its sigma."""
        plane, mean, maps, _ = self.exposure(prepared, view)
        with mixed_precision(self.device, self.bf16):
            noise = self.network(plane, mean, maps).float()
        size = prepared.values.shape[-2:]
        return view.undone(noise, *size).flatten(0, 1), view.undone(maps.sigma, *size).flatten(0, 1)


def mean_of(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.stack(tuple(parts)).mean(0)
