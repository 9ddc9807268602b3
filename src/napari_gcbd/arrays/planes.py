"""The one door to an image: any kind of array, in any axis order, read a window at a time."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import islice, tee
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import checked_axes, guess_axes
from napari_gcbd.arrays.beam import Beam
from napari_gcbd.arrays.containers import (
    computed,
    is_file_image,
    is_layer,
    is_xarray,
    known_of,
    unwrap,
)
from napari_gcbd.arrays.fill_values import FillValues, level_and_step
from napari_gcbd.arrays.mosaic import BLOCK, SITES, SiteArray, shows_mosaic, site_plane
from napari_gcbd.arrays.pixel_maps import PixelMap, check_is_positive, pixel_map, placement
from napari_gcbd.arrays.regions import Readable, Region
from napari_gcbd.arrays.sampling import spread_windows
from napari_gcbd.arrays.spikes.finder import SpikeFinder
from napari_gcbd.arrays.tiles import Box, boxes, tile_shape
from napari_gcbd.errors import GCBDError

MAX_PIXELS = 2**42
MAX_CHANNELS = 64
_MOST_FIRST_WINDOWS = 16


class Planes(Readable):
    """An image seen as planes of (samples, height, width), with all that is known of its pixels.

    Every function that takes an image takes this too. Nothing is read until asked for.

    Parameters
    ----------
    image
        An array, xarray, `Image` or napari layer. The last two may supply what is left out below.
    variance
        Of each pixel's noise, up to a factor. It has the shape of the image or of one plane, or
        broadcasts to the image's. An `Image` or xarray goes by the names of its axes.
    bad
        Shaped likewise. Where it is not zero, pixels are copied, and no other depends on them.
    mosaic
        Whether the image is a raw 2×2 colour mosaic. Left out, its header or its pixels tell.
    difference
        In the image's shape: half the difference of two exposures whose mean it is. That is noise
        of the image's own strength, with no specimen. `combine` supplies it.

    Examples
    --------
    >>> clean = gcbd.denoise(gcbd.Planes(frame, bad=flags, mosaic=True))  # doctest: +SKIP
    """

    def __init__(
        self,
        image: Any,
        axes: str | None = None,
        *,
        variance: Any = None,
        bad: Any = None,
        mosaic: str | bool | None = None,
        difference: Any = None,
    ) -> None:
        self.data = unwrap(image)
        shape = tuple(self.data.shape)
        self.dtype = _checked_dtype(self.data)
        if len(shape) < 2 or 0 in shape:
            raise GCBDError(f"Shape {shape} is not an image: it needs two axes, none empty.")
        if not math.prod(shape) <= MAX_PIXELS:
            raise GCBDError(f"Shape {shape} is past the limit of 2^42 pixels. Split it up.")
        known = known_of(image)
        self.guessed = axes is None and known.guessed
        axes = (known.axes or guess_axes(shape)) if axes is None else axes
        beam = known.beam if isinstance(known.beam, Beam) else None
        super().__init__(shape, checked_axes(axes, shape), beam)
        if self.channels * self.samples > MAX_CHANNELS:
            raise GCBDError(
                f"Axes {self.axes!r} give {self.channels * self.samples} channels; the limit is "
                f"{MAX_CHANNELS}. If they share one kind of noise, name that axis Z instead."
            )
        self.template = image if is_xarray(image) else self.data  # what a result is wrapped like
        self.source: Any = image if is_file_image(image) else None  # with its name and header
        self.announced: set[str] = set()
        self.declared_mosaic = known.mosaic if mosaic is None else mosaic
        self.spectral = bool(known.spectral)  # whether Z is wavelength, and not depth
        self._mosaic: Planes | None = None  # that these are the sites of
        self.fills_spikes = True  # in what `read` gives
        self.stale: list[str] = []  # entries of a layer's metadata that no longer fit it
        if bad is None:
            bad = self._if_current(known.bad, "bad", image)
        self.bad = None if bad is None else self._map(bad, "mask", "buif")
        if difference is None:
            difference = self._if_current(known.difference, "difference", image)
        self.difference = None if difference is None else self._map(difference, "difference", "if")
        self.variance: PixelMap | None = None
        if variance is not None:
            self.variance = self._given_variance(variance)
        elif (own := self._if_current(known.variance, "variance", image)) is not None:
            self.variance = self._map(own, "variance", "uif")

    def _map(self, given: Any, noun: str, kinds: str) -> PixelMap:
        dims = self.template.dims if is_xarray(self.template) else ()
        return pixel_map(given, noun, kinds, self.shape, self.axes, dims)

    def _if_current(self, own: Any, name: str, image: Any) -> Any:
        """napari hands a layer's metadata on to the layers that are cut or projected from it."""
        if own is None or not is_layer(image):
            return own
        if placement(tuple(unwrap(own).shape), self.shape, self.axes) is None:
            self.stale.append(name)
            return None
        return own

    def _given_variance(self, variance: Any) -> PixelMap:
        given = self._map(variance, "variance", "uif")
        check_is_positive(given)
        return given

    def with_variance(self, variance: Any) -> "Planes":
        other = copy(self)
        other.variance = self._given_variance(variance)
        return other

    @cached_property
    def is_mosaic(self) -> bool:
        """Where nothing declares it, this reads a few windows."""
        if self.samples > 1 or min(self.height, self.width) < 2:
            return False
        if self.declared_mosaic is not None:
            return bool(self.declared_mosaic)
        if SITES * self.channels > MAX_CHANNELS or min(self.height, self.width) < BLOCK:
            return False
        first, again = tee(self._first_windows(0))  # so that none is read twice
        self.fill_values = fills = self._fill_values(first)
        return shows_mosaic(self._floats(fills.masked(*window))[0] for window in again)

    @cached_property
    def fill_values(self) -> FillValues:
        """This reads a window of each channel, or a few if they are blank."""
        return self._fill_values(self._first_windows(0))

    @cached_property
    def spikes(self) -> SpikeFinder:
        """This reads a sample of each channel."""
        return SpikeFinder.of(self.with_spikes(), self.dtype, self.is_mosaic)

    def with_spikes(self) -> "Planes":
        """The same image or sites, with no spikes filled."""
        self.stored.is_mosaic, self.stored.fill_values  # noqa: B018  the copy need not read them
        other = copy(self.stored)
        other.fills_spikes = False
        return other.sites if self._mosaic else other

    def _fill_values(self, first: Iterator[tuple[NDArray, Box]]) -> FillValues:
        channels = first, *map(self._first_windows, range(1, self.channels))
        found = [level_and_step(self._floats(part) for part, _ in own) for own in channels]
        order = (1, 0, 2) if self.axes.find("C") < self.axes.find("S") else (1, 2, 0)
        shape = [n if a in "CS" else 1 for a, n in zip(self.axes, self.shape, strict=True)]
        return FillValues(self.axes, *np.transpose(found, order).reshape(2, *shape))

    def _first_windows(self, channel: int) -> Iterator[tuple[NDArray, Box]]:
        regions = islice(spread_windows([self], channel, 0, 2), _MOST_FIRST_WINDOWS)
        return ((self.given(box), box) for box in map(self.slices, regions))

    @property
    def sites(self) -> "Planes":
        """What the stages work on: a mosaic's sites as grey channels, or else the image itself."""
        if not self.is_mosaic:
            return self
        pixels = SiteArray(self._despiked, self.shape, self.axes, self.dtype)
        sites = Planes(pixels, pixels.axes, mosaic=False)
        sites.variance, sites.difference = map(self._by_site, (self.variance, self.difference))
        sites._mosaic, sites.spectral = self, self.spectral
        return sites

    def _by_site(self, whole: PixelMap | None) -> PixelMap | None:
        if whole is None:
            return None
        sites = SiteArray(whole.__getitem__, self.shape, self.axes, self.dtype)
        return PixelMap(sites, tuple(range(len(sites.shape))))

    @property
    def stored(self) -> "Planes":
        """Undo `sites`."""
        return self._mosaic or self

    def stored_region(self, region: Region) -> Region:
        """Where a region of `sites` lies in the image that the user has."""
        if self._mosaic is None:
            return region
        letters = [self._mosaic.axes[axis] for axis in self._mosaic.plane_axes]
        plane = (i // SITES if a == "C" else i for i, a in zip(region.plane, letters, strict=False))
        return Region(region.image, tuple(plane), *(2 * number for number in region[2:]))

    def site_regions(self, region: Region) -> list[Region]:
        """Undo `stored_region`: what each site has within a region of the user's image."""
        if self._mosaic is None:
            return [region]
        top, left = -(-region.top // 2), -(-region.left // 2)
        height = (region.top + region.height) // 2 - top
        width = (region.left + region.width) // 2 - left
        planes = [site_plane(region.plane, site, self._mosaic.axes) for site in range(SITES)]
        return [Region(region.image, plane, top, left, height, width) for plane in planes]

    def given(self, index: tuple[slice, ...]) -> NDArray:
        """Part of the array, as it is stored; masked if the array is, or has bad pixels."""
        part = computed(self.data[index])
        return part if self.bad is None else flagged(part, self.bad[index])

    def fetch(self, index: tuple[slice, ...]) -> NDArray:
        """`given`, with fill values masked too. A mosaic has masked those of its sites."""
        part = self.given(index)
        return part if self._mosaic else self.fill_values.masked(part, index)

    def _despiked(self, index: tuple[slice, ...]) -> NDArray:
        part = self.fetch(index)
        if self._mosaic or not self.fills_spikes:
            return part
        channel = self.channel_of(self.plane_of(index))
        return self.spikes.for_reading.filled(part, self.axes, channel)

    def read(self, region: Region) -> NDArray:
        """A region as float64 (samples, height, width), with NaN where bad, and spikes filled."""
        return self._floats(self._despiked(self.slices(region)))

    def _floats(self, part: NDArray) -> NDArray:
        return as_floats(to_samples_first(part, self.axes))

    def read_variance(self, region: Region) -> NDArray | None:
        """Like `read`, with NaN where it is unknown. None if the image has no variance."""
        if self.variance is None:
            return None
        return as_variance(to_samples_first(self.variance[self.slices(region)], self.axes))

    def read_difference(self, region: Region) -> NDArray | None:
        """Like `read`. None if the image does not know its halves."""
        if self.difference is None:
            return None
        return self._floats(self.difference[self.slices(region)])

    def has_valid_pixel(self) -> bool:
        """This reads until it finds one."""
        if self.dtype.kind != "f" and self.bad is None and not np.ma.isMaskedArray(self.data):
            return True
        tiles = boxes(self.shape, tile_shape(self.axes, self.shape))
        return any(not np.isnan(as_floats(self.given(box))).all() for box in tiles)


def flagged(part: NDArray, bad: NDArray) -> NDArray:
    return np.ma.masked_array(part, np.ma.getmaskarray(part) | (bad != 0), keep_mask=False)


def _checked_dtype(data: Any) -> np.dtype:
    if not isinstance(data.dtype, np.dtype):
        raise GCBDError(f"Cannot read a {type(data).__name__}. Convert it to a numpy array.")
    if data.dtype.kind not in "uif":
        raise GCBDError(
            f"Pixels of type {data.dtype} cannot be denoised. Pass real numbers: integer or float."
        )
    return data.dtype.newbyteorder("=")


def result_type(dtype: np.dtype, keep_dtype: bool) -> np.dtype:
    """float32, or float64 where float32 cannot hold the input's values."""
    return dtype if keep_dtype else np.result_type(dtype, np.float32)


def _order(axes: str) -> list[int]:
    return sorted(range(len(axes)), key=lambda axis: "SYX".find(axes[axis]))


def to_samples_first(part: NDArray, axes: str) -> NDArray:
    """One plane that still has all the array's axes, as (samples, height, width)."""
    ordered = part.transpose(_order(axes))
    return ordered.reshape(-1, *ordered.shape[-2:])


def from_samples_first(plane: NDArray, axes: str) -> NDArray:
    """Undo `to_samples_first`."""
    shape = (1,) * len(axes) + plane.shape
    return plane.reshape(shape[-len(axes) :]).transpose(np.argsort(_order(axes)))


def as_floats(part: NDArray) -> NDArray:
    values = np.array(part, dtype=np.float64, order="C")
    if np.ma.is_masked(part):
        values[np.ma.getmaskarray(part)] = np.nan
    if part.dtype.kind == "f":
        values[np.isinf(values)] = np.nan
    return values


def as_variance(part: NDArray) -> NDArray:
    """float64, with NaN for whatever is not a finite number above zero."""
    values = as_floats(part)
    values[values <= 0] = np.nan
    return values


def as_list(images: Any) -> list[Any]:
    """One image or several, as a list. Nested lists of numbers are one image."""
    several = isinstance(images, list | tuple) and not any(
        isinstance(item, list | tuple | int | float) for item in images
    )
    if several and not images:
        raise GCBDError("The list of images is empty. Pass at least one.")
    return list(images) if several else [images]


def paired_with_axes(
    images: Any, axes: str | Sequence[str | None] | None, noun: str = "images"
) -> list[tuple[Any, str | None]]:
    """`axes` is one string for all the images, or one for each."""
    images = as_list(images)
    each: list[Any] = list(axes) if isinstance(axes, list | tuple) else [axes] * len(images)
    if len(each) != len(images):
        raise GCBDError(f"There are {len(images)} {noun} but {len(each)} axes strings.")
    return list(zip(images, each, strict=True))


def as_planes(image: Any, axes: str | None = None, variance: Any = None) -> Planes:
    """`Planes` pass through with all that they know."""
    if not isinstance(image, Planes):
        return Planes(image, axes, variance=variance)
    if axes is not None and checked_axes(axes, image.shape) != image.axes:
        raise GCBDError(f"These Planes were made with axes {image.axes}. Leave `axes` out.")
    return image if variance is None else image.stored.with_variance(variance)


def each_variance(images: Any, variance: Any) -> list[Any]:
    """`variance` is one array for all the images or, where they are a list, one for each."""
    each = as_list(images)
    if each[0] is images or not isinstance(variance, list | tuple):
        return [variance] * len(each)
    if len(variance) != len(each):
        raise GCBDError(
            f"There are {len(each)} images but {len(variance)} variances. Give one for each, "
            "or None in its place."
        )
    return list(variance)


def open_all(
    images: Any, axes: str | Sequence[str | None] | None, variance: Any = None
) -> list[Planes]:
    """As the stages see them: each mosaic as its sites."""
    each = zip(paired_with_axes(images, axes), each_variance(images, variance), strict=True)
    opened = [as_planes(image, own_axes, own) for (image, own_axes), own in each]
    return [planes.sites for planes in opened]
