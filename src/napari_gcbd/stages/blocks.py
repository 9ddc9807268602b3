"""Stage 1: cut noise out of the smooth parts of the user's images."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.channels import Channel, read_sample, sample_groups, select
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, open_all
from napari_gcbd.arrays.regions import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.errors import GCBDError, NoNoise
from napari_gcbd.presets import Grain, Paper, Preset, Settings, checked_grain, settings_for
from napari_gcbd.progress import Monitor, Progress, Stop
from napari_gcbd.stages.method import method_for

FEWEST_PIXELS = 32**2
EDITED = " with edited blocks"  # after the preset's name, in a model and in all that it makes
_MOST_DRAWN_PIXELS = 2**24


@dataclass(frozen=True, repr=False)
class Blocks:
    """The noise blocks of every channel that has noise. `len(blocks)` counts them."""

    sets: dict[Channel, BlockSet]
    windows: dict[Channel, list[Window]]  # the sample that was searched
    images: list[Planes]
    settings: Settings
    clipped_share: float  # of the sample's pixels, on plateaus or in filled margins
    # Channels whose noise the base weights know, and that `fit` therefore does not train for.
    known: frozenset[Channel] = frozenset()
    was_edited: bool = False

    def __len__(self) -> int:
        return sum(len(blocks) for blocks in self.sets.values())

    def __repr__(self) -> str:
        return f"<{len(self)} noise blocks, preset {self.settings.name!r}>"

    @property
    def measured(self) -> dict[Channel, NoiseProfile]:
        """The profiles that a model of these blocks will have, if the reader found them."""
        return {channel: found.profile for channel, found in self.sets.items() if found.measured}

    @property
    def in_doubt(self) -> bool:
        """Whether a grain is kept only because it may be specimen."""
        return any(profile.basis == "doubt" for profile in self.measured.values())

    @property
    def places(self) -> list[Region]:
        """Where each block lies in its image, as that is stored."""
        places = (place for blocks in self.sets.values() for place in blocks.places)
        return [self.images[place.image].stored_region(place) for place in places]

    def edited(self, keep: Iterable[int] | None = None, drawn: Iterable[Region] = ()) -> "Blocks":
        """These blocks after editing: `keep` indexes or masks `places`; `drawn` is pure noise."""
        kept = self._kept(keep)
        masks = np.split(kept, np.cumsum([len(blocks) for blocks in self.sets.values()]))
        drawn = [
            site for r in map(self._inside, drawn) for site in self.images[r.image].site_regions(r)
        ]
        sets = {}
        if sum(region.height * region.width for region in drawn) > _MOST_DRAWN_PIXELS:
            raise GCBDError("The rectangles cover more than 16 million pixels. Draw smaller ones.")
        for channel, mask in zip(self.sets, masks, strict=False):
            mine = [r for r in drawn if self.images[r.image].channel_of(r.plane) == channel.index]
            blocks = self._edited(channel, mask, [self._window(region, channel) for region in mine])
            name = channel.in_words(self.images[0].samples)
            if not blocks:
                raise GCBDError(
                    f"No block is left for {name}. Keep some, or draw rectangles over "
                    "background that has noise."
                )
            if not blocks.pure.any():
                raise GCBDError(
                    f"No block of pure noise (green) is left for {name}. The others hold "
                    "structure, which would be learned as noise and erased. Keep some green "
                    "blocks, or draw rectangles over empty background."
                )
            sets[channel] = blocks
        return replace(self, sets=sets, was_edited=self.was_edited or bool(drawn) or not kept.all())

    def _kept(self, keep: Iterable[int] | None) -> NDArray:
        kept = np.full(len(self), keep is None)
        try:
            kept[list(() if keep is None else keep)] = True
        except IndexError as error:
            raise GCBDError(
                f"`keep` must hold indices of the {len(self)} blocks, or a flag for each ({error})."
            ) from error
        return kept

    def _edited(self, channel: Channel, kept: NDArray, drawn: list[Window]) -> BlockSet | None:
        found = self.sets[channel]
        if kept.all() and not drawn:
            return found
        method = method_for(self.settings)
        return method.edit_blocks(found, self.windows[channel], kept, drawn, self.images)

    def _inside(self, region: Region) -> Region:
        whole = all(isinstance(n, Integral) for n in (region.image, *region.plane, *region[2:]))
        if not whole or region.image not in range(len(self.images)):
            raise GCBDError(f"{region} must hold whole numbers, and name one of the images.")
        if len(region.plane) != len(shape := self.images[region.image].stored.plane_shape):
            raise GCBDError(f"{region} needs an index for each axis of its planes, {shape}.")
        image, side = self.images[region.image].stored, method_for(self.settings).block_side
        if image.is_mosaic:  # whole cells of 2×2, and a block in each site
            side *= 2
            region = region._replace(top=region.top // 2 * 2, left=region.left // 2 * 2)
        top, left = max(region.top, 0), max(region.left, 0)
        height = min(region.top + region.height, image.height) - top
        width = min(region.left + region.width, image.width) - left
        on_a_plane = all(0 <= i < n for i, n in zip(region.plane, image.plane_shape, strict=True))
        if min(height, width) < side or not on_a_plane:
            raise GCBDError(
                f"The rectangle at row {region.top}, column {region.left} covers less than "
                f"{side}×{side} pixels of the image. Draw it larger, or delete it."
            )
        return Region(region.image, region.plane, top, left, height, width)

    def _window(self, region: Region, channel: Channel) -> Window:
        values = self.images[region.image].read(region)[channel.span]
        return Window(region, values, self.sets[channel].sparse)


def extract_blocks(
    images: Any,
    axes: str | Sequence[str | None] | None = None,
    *,
    preset: Preset = "standard",
    grain: Grain = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Blocks:
    """Find the patches of one or more images that hold noise and little else.

    Parameters
    ----------
    images
        An array or napari layer, or a list of them taken under the same conditions.
    axes
        Letters of ``TZCYXS``, for all the images or for each.
    preset
        "quick", "standard", "thorough", "paper", or a `Recipe` or `Paper` of your own.
    grain
        "auto", "noise" or "specimen", as for `denoise`.

    Examples
    --------
    >>> blocks = gcbd.extract_blocks(stack, axes="TYX")  # doctest: +SKIP
    """
    settings, planes, grain = settings_for(preset), open_all(images, axes), checked_grain(grain)
    monitor = Monitor("blocks", progress, stop, total=2 * planes[0].channels)
    announce(planes, monitor)
    check_fit_together(planes, settings)
    method, planes = method_for(settings), as_read_by(settings, planes)
    sets, windows, clipped, valid = {}, {}, [], False
    for index in range(planes[0].channels):
        sample = read_sample(
            planes, index, settings.sample_pixels, method.stride, monitor, method.overlap
        )
        valid = valid or bool(sample)
        monitor.advance()
        for samples in sample_groups(sample) if sample else []:
            channel = Channel(index, samples)
            blocks, selected = method.find_blocks(
                select(sample, samples), planes, channel, grain, monitor
            )
            if blocks:
                sets[channel], windows[channel] = blocks, selected
                clipped += [(int(w.clipped.any(0).sum()), w.good.size) for w in selected]
        monitor.advance()
    if not sets:
        raise NoNoise(why_no_blocks(valid, settings))
    found = Blocks(sets, windows, planes, settings, float(np.divide(*np.sum(clipped, axis=0))))
    _describe(found, monitor)
    method.review(list(sets.values()), planes, monitor)
    return found


def as_read_by(settings: Settings, images: list[Planes]) -> list[Planes]:
    """The published method knows no spikes."""
    return [image.with_spikes() for image in images] if isinstance(settings, Paper) else images


def check_fit_together(images: Sequence[Planes], settings: Settings) -> None:
    """Refuse, without reading a pixel, images that one model cannot be fitted on."""
    side = method_for(settings).block_side
    large = [image for image in images if min(image.height, image.width) >= side]
    if sum(math.prod(p.shape) // (p.channels * p.samples) for p in large) < FEWEST_PIXELS:
        first = images[0]
        raise NoNoise(
            f"Planes of {first.height}×{first.width} pixels (axes {first.axes}) are too small to "
            f"learn noise from: it takes planes of {side}×{side} or more, with {FEWEST_PIXELS:,} "
            "pixels between them. Check the axes, or fit on a larger image from the same "
            "instrument and apply that model."
        )
    check_same_channels(images)


def check_same_channels(images: Sequence[Planes]) -> None:
    if len({image.stored.is_mosaic for image in images}) > 1:
        raise GCBDError(
            "Only some of the images are raw colour mosaics, so they cannot share a noise model. "
            "Denoise them separately."
        )
    if len({(image.channels, image.samples) for image in images}) > 1:
        raise GCBDError(
            "The images differ in their channels, so they cannot share a noise model. "
            "Denoise them separately."
        )


def why_no_blocks(valid: bool, settings: Settings) -> str:
    return method_for(settings).why_no_blocks if valid else NO_VALID_PIXEL


def _describe(blocks: Blocks, monitor: Monitor) -> None:
    sentence = f"Found {len(blocks)} noise blocks."
    if blocks.clipped_share >= 0.005:
        sentence += f" {blocks.clipped_share:.0%} of the pixels are clipped or blank, and are kept."
    monitor.note(sentence)
    covered = {(channel.index, sample) for channel in blocks.sets for sample in channel.samples}
    for index, sample in np.ndindex(blocks.images[0].channels, blocks.images[0].samples):
        if (index, sample) not in covered:
            name = Channel(index, (sample,)).in_words(blocks.images[0].samples)
            monitor.note(f"No noise was found in {name}; it is copied.")
