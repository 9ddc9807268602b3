"""One channel's denoiser, applied to one tile."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.arrays.bad_pixels import filled, plateaus, saturated_cores
from napari_gcbd.arrays.neighbours import OFFSETS
from napari_gcbd.arrays.planes import as_floats
from napari_gcbd.arrays.windows import Window
from napari_gcbd.denoiser import precision
from napari_gcbd.denoiser.margin import margin
from napari_gcbd.denoiser.transfer import download, upload
from napari_gcbd.devices import has_bf16, mixed_precision
from napari_gcbd.keeping.lattice import Lattice
from napari_gcbd.keeping.plane import Beside, noise_alone
from napari_gcbd.keeping.spectral_peaks import find_lattice
from napari_gcbd.keeping.spreads import Spreads, spreads_of
from napari_gcbd.network.merger import Merger, Neighbours, StackConditioning, noise_with_neighbours
from napari_gcbd.network.trunk import padded
from napari_gcbd.network.unet import WIDTHS, UNet, local_mean
from napari_gcbd.presets import MOST_VIEWS
from napari_gcbd.profile.cells import SMALLEST_SIDE, in_cells, read_cells
from napari_gcbd.profile.field import log_field, on_pixels, widened
from napari_gcbd.profile.fixed_pattern import FixedPattern, stack_conditioning
from napari_gcbd.profile.known_variance import MapMeaning
from napari_gcbd.profile.noise_profile import NoiseProfile
from napari_gcbd.profile.table import NoiseTable

# The network's strides make its errors depend on where the pixel grid starts.
_SHIFTS = ((0, 0), (3, 5), (6, 3), (5, 6), (1, 4), (4, 1), (2, 2), (7, 7))


@dataclass(frozen=True)
class NetworkOptions:
    """How a network is applied. A model file that does not name one has its default."""

    views: int = 1  # the result is the mean over this many shifted copies of the image
    margin: bool = False  # on sigma, where the reader was unsure of it

    def __post_init__(self) -> None:
        if self.views not in range(1, MOST_VIEWS + 1):
            raise ValueError(f"views must be 1 to {MOST_VIEWS}")


@dataclass(frozen=True)
class NeighbourPlanes:
    """The same tile of the three planes before and the three after; None past the stack's ends."""

    planes: Sequence[NDArray | None]
    pattern: FixedPattern
    seeks_spots: bool = False  # in their means. A movie's spots are sought on far more frames

    def cut(self, *index: slice) -> "NeighbourPlanes":
        return replace(self, planes=[None if p is None else p[index] for p in self.planes])

    def distinct(self, own: NDArray) -> "NeighbourPlanes":
        """A repeated frame brings no new noise, so it counts once, at its nearest place."""
        planes, seen = list(self.planes), [own]
        for i in np.argsort(np.abs(OFFSETS), kind="stable"):
            if (plane := planes[i]) is not None:
                planes[i] = None if any(_same(plane, other) for other in seen) else plane
                seen.append(plane)
        return replace(self, planes=planes)


def _same(first: NDArray, second: NDArray) -> bool:
    """A few rows spare most planes the whole comparison."""
    return all(
        np.array_equal(as_floats(first[:, ::step]), as_floats(second[:, ::step]), equal_nan=True)
        for step in (61, 1)
    )


@dataclass(frozen=True)
class ChannelDenoiser:
    profile: NoiseProfile
    network: nn.Module
    options: NetworkOptions = NetworkOptions()
    merger: Merger | None = None  # without one, it cannot borrow from neighbours
    bf16: bool = False
    map_meaning: MapMeaning | None = None  # of the image at hand's variance; none if not believed
    lattice: Lattice | None = ()  # of the image at hand. With none, each plane's own is found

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

    @cached_property
    def spreads(self) -> Spreads:
        return spreads_of(self.profile.spectrum, self.device)

    def on(self, device: torch.device) -> "ChannelDenoiser":
        """A copy on another device; the model itself stays on the CPU, and can be shared."""
        if device == self.device:
            return self
        merger = self.merger and deepcopy(self.merger).to(device)
        return replace(self, network=deepcopy(self.network).to(device), merger=merger)

    @cached_property
    def fastest(self) -> "ChannelDenoiser":
        """In bf16, if that is faster on this device and gives the same result."""
        if not has_bf16(self.device):
            return self
        exact, fast = (replace(self, options=NetworkOptions(), bf16=flag) for flag in (False, True))
        return replace(self, bf16=precision.disagreement(exact, fast) < precision.AGREEMENT)

    def arrays(self) -> dict[str, NDArray]:
        """Every number that decides the result."""
        arrays = {
            f"{part}.{name}": weight.numpy()
            for part, network in (("network", self.network), ("merger", self.merger))
            for name, weight in (network.state_dict() if network else {}).items()
        }
        return arrays | self.profile.arrays()

    def noise_in(
        self,
        values: NDArray,
        neighbour_planes: NeighbourPlanes | None = None,
        variance: NDArray | None = None,
    ) -> NDArray:
        """The noise to take from (samples, height, width), in its units; zero on bad pixels.

        `variance` has that shape too. It is right up to a factor, and NaN where it is unknown.
        """
        field_of = partial(self._field, variance=variance)
        return self._noise_in(values, neighbour_planes, field_of, self._lattice_of(values))

    def noise_in_each(self, planes: NDArray) -> NDArray:
        """`noise_in` for (planes, samples, height, width), at once: small ones are slow alone."""
        noise, lattices = np.empty(planes.shape), [self._lattice_of(plane) for plane in planes]
        for lattice in set(lattices):
            alike = [own == lattice for own in lattices]
            noise[alike] = self._noise_in(planes[alike], None, self._field, lattice)
        return noise

    def field_in(self, values: NDArray, variance: NDArray | None = None) -> NDArray:
        """The factor on the curve's sigma at each pixel, as `noise_in` reads it."""
        known, good = self.prepared(values)
        with torch.inference_mode():
            plane, kept = upload(known, self.device), upload(good, self.device)
            return download(self._field(plane, kept, variance))

    def noise_given(
        self, values: NDArray, neighbour_planes: NeighbourPlanes | None, field: NDArray
    ) -> NDArray:
        """`noise_in`, with the field that `field_in` gave."""
        given = upload(field, self.device)
        return self._noise_in(values, neighbour_planes, lambda *_: given, self._lattice_of(values))

    def _lattice_of(self, values: NDArray) -> Lattice:
        return find_lattice(values) if self.lattice is None else self.lattice

    def _noise_in(
        self,
        values: NDArray,
        neighbour_planes: NeighbourPlanes | None,
        field_of: Callable[[Tensor, Tensor], Tensor],
        lattice: Lattice,
    ) -> NDArray:
        known, good = self.prepared(values)
        if not good.any():
            return np.zeros(values.shape, np.float32)
        with torch.inference_mode():
            plane, kept = (upload(part, self.device).flatten(0, -3) for part in (known, good))
            others = (
                self._neighbours(known, good, neighbour_planes.distinct(values))
                if neighbour_planes
                else None
            )
            beside = None
            if others and neighbour_planes and neighbour_planes.seeks_spots:
                beside = Beside(others.values[0], others.usable[0], neighbour_planes.pattern.share)
            noise = self.working_noise(plane, kept, field_of(plane, kept), others, lattice, beside)
            return download(noise).reshape(values.shape) * self.profile.units.scale[:, None, None]

    def working_noise(
        self,
        plane: Tensor,
        good: Tensor,
        field: Tensor | None = None,
        others: Neighbours | None = None,
        lattice: Lattice = (),
        beside: Beside | None = None,
    ) -> Tensor:
        """The noise of a prepared plane, in working units. Left out, the field is read.

        Planes without neighbours may be several, with the samples of one after those of another.
        `gcbd export` traces this. So the pixels stay in torch, and no branch depends on them.
        """
        if field is None:
            field = self._field(plane, good)
        if self.options.margin:
            field = field * margin(plane, field, self.table)
        shifts = _SHIFTS[: self.options.views]
        views = [self._predict(plane, field, others, *at) for at in shifts]
        noise, sigma = (_mean(parts) for parts in zip(*views, strict=True))
        if isinstance(self.network, UNet):
            spreads = self.spreads.repeated(int(plane.shape[0]) // len(self.profile.curves))
            return noise_alone(noise, plane, sigma, good, spreads, lattice, beside)
        return noise * good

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
        if variance is None or self.map_meaning is None:
            return on_pixels(widened(log_field(reading, expected)).exp(), *plane.shape[1:])
        given = self.map_meaning.log_field(variance, self.table.sigma(local_mean(plane)))
        rest = widened(log_field(reading, expected + in_cells(given)))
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

    def _neighbours(
        self, known: NDArray, good: NDArray, neighbour_planes: NeighbourPlanes
    ) -> Neighbours:
        shape = len(known), len(neighbour_planes.planes), *known.shape[1:]
        values, usable = np.empty(shape, np.float32), np.zeros(shape, bool)
        for i, stored in enumerate(neighbour_planes.planes):
            if stored is not None:
                plane = as_floats(stored)
                values[:, i], usable[:, i] = self._working(plane), self._good(plane) & good
            if not usable[:, i].all():
                np.copyto(values[:, i], known, where=~usable[:, i])
        present = np.array([[plane is not None for plane in neighbour_planes.planes]])
        conditioning = stack_conditioning(
            self.profile.spectrum[None], [neighbour_planes.pattern], present
        )
        return Neighbours(
            upload(values[None], self.device),
            upload(usable[None], self.device),
            StackConditioning(*(part.to(self.device) for part in conditioning)),
        )

    def _predict(
        self, plane: Tensor, field: Tensor, others: Neighbours | None, top: int, left: int
    ) -> tuple[Tensor, Tensor]:
        """The network's noise, and its sigma."""
        height, width = plane.shape[-2:]
        batch = -1, len(self.profile.curves)
        plane, field = (padded(part, top, left).unflatten(0, batch) for part in (plane, field))
        maps_at = partial(self.table.maps, field=field)
        with mixed_precision(self.device, self.bf16):
            if others and self.merger:
                values, usable = (padded(part, top, left) for part in others[:2])
                others = others._replace(values=values, usable=usable)
                noise, sigma = noise_with_neighbours(
                    self.network, self.merger, plane, others, maps_at
                )
            else:
                mean = local_mean(plane)
                maps = maps_at(mean)
                noise, sigma = self.network(plane, mean, maps).float(), maps.sigma
        inside = ..., slice(top, top + height), slice(left, left + width)
        return noise[inside].flatten(0, 1), sigma[inside].flatten(0, 1)


def _mean(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.stack(tuple(parts)).mean(0)
