"""Stage 1: cut noise out of the smooth parts of the user's images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, Region, open_all
from napari_gcbd.blocks import bands, paper, search
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.channels import Channel, read_sample, sample_groups, select
from napari_gcbd.blocks.differences import difference_blocks, misjudged
from napari_gcbd.blocks.leak import is_correlated
from napari_gcbd.blocks.windows import Window
from napari_gcbd.errors import GCBDError
from napari_gcbd.presets import Paper, Preset, Recipe, Settings, settings_for
from napari_gcbd.progress import Monitor, Progress, Stop

SMALLEST_SIDE = 32
_MOST_DRAWN_PIXELS = 2**24


@dataclass(frozen=True, repr=False)
class Blocks:
    """The noise blocks of every channel that has noise. `len(blocks)` counts them."""

    sets: dict[Channel, BlockSet]
    windows: dict[Channel, list[Window]]  # the sample that was searched
    images: list[Planes]
    settings: Settings
    clipped_share: float  # of the sample's pixels, on plateaus or in filled margins

    def __len__(self) -> int:
        return sum(len(blocks) for blocks in self.sets.values())

    def __repr__(self) -> str:
        return f"<{len(self)} noise blocks, preset {self.settings.name!r}>"

    @property
    def places(self) -> list[Region]:
        """Where each block lies in its image, as that is stored."""
        places = (place for blocks in self.sets.values() for place in blocks.places)
        return [self.images[place.image].stored_region(place) for place in places]

    def edited(self, keep: Iterable[int] | None = None, drawn: Iterable[Region] = ()) -> "Blocks":
        """These blocks after editing: `keep` indexes `places`; `drawn` regions are pure noise."""
        kept = np.isin(np.arange(len(self)), range(len(self)) if keep is None else list(keep))
        masks = np.split(kept, np.cumsum([len(blocks) for blocks in self.sets.values()]))
        drawn = [own for r in drawn for own in self.images[r.image].site_regions(self._inside(r))]
        sets = {}
        if sum(region.height * region.width for region in drawn) > _MOST_DRAWN_PIXELS:
            raise GCBDError("The rectangles cover more than 16 million pixels. Draw smaller ones.")
        for (channel, blocks), mask in zip(self.sets.items(), masks, strict=False):
            mine = [r for r in drawn if self.images[r.image].channel_of(r.plane) == channel.index]
            both = blocks.plus(*(self._cut(region, channel) for region in mine))
            sets[channel] = both.subset(np.r_[np.flatnonzero(mask), len(blocks) : len(both)])
            if not sets[channel]:
                raise GCBDError(
                    f"No block is left for {channel}. Keep some, or draw rectangles over "
                    "background that has noise."
                )
        return replace(self, sets=sets)

    def _inside(self, region: Region) -> Region:
        image, side = self.images[region.image].stored, _block_side(self.settings)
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

    def _cut(self, region: Region, channel: Channel) -> BlockSet:
        blocks = self.sets[channel]
        values = self.images[region.image].read(region)[list(channel.samples)]
        window = Window(region, values, blocks.sparse)
        if isinstance(self.settings, Paper):
            return paper.cut_blocks(window, blocks.units, self.settings, test=False)
        return search.cut_blocks(window, blocks.units)[0]


def extract_blocks(
    images: Any,
    axes: str | Sequence[str | None] | None = None,
    *,
    variance: Any = None,
    preset: Preset = "standard",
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
    variance
        Of each pixel's noise, up to a factor; a list for a list of images.
    preset
        "quick", "standard", "thorough", "paper", or a `Recipe` or `Paper` of your own.

    Examples
    --------
    >>> blocks = gcbd.extract_blocks(stack, axes="TYX")  # doctest: +SKIP
    """
    settings, planes = settings_for(preset), open_all(images, axes, variance)
    monitor = Monitor("blocks", progress, stop, total=2 * planes[0].channels)
    announce(planes, monitor)
    check_fit_together(planes, settings)
    stride = settings.s_g if isinstance(settings, Paper) else search.STRIDE
    # The paper scans the whole image, so no patch may be lost at the seam of two windows.
    overlap = max(0, settings.d - stride) if isinstance(settings, Paper) else 0
    sets, windows, clipped, valid = {}, {}, [], False
    for index in range(planes[0].channels):
        sample = read_sample(planes, index, settings.sample_pixels, stride, monitor, overlap)
        valid = valid or bool(sample)
        monitor.advance()
        for samples in sample_groups(sample) if sample else []:
            channel, selected = Channel(index, samples), select(sample, samples)
            if blocks := _search(selected, settings, monitor):
                if isinstance(settings, Recipe):
                    blocks = _checked_on_differences(blocks, planes, channel, selected, monitor)
                sets[channel], windows[channel] = blocks, selected
                clipped += [(int(w.clipped.any(0).sum()), w.good.size) for w in selected]
        monitor.advance()
    if not sets:
        raise GCBDError(_why_no_blocks(valid, settings))
    found = Blocks(sets, windows, planes, settings, float(np.divide(*np.sum(clipped, axis=0))))
    _describe(found, monitor)
    return found


def _block_side(settings: Settings) -> int:
    return settings.d if isinstance(settings, Paper) else bands.SIZE


def check_fit_together(images: Sequence[Planes], settings: Settings) -> None:
    """Refuse, without reading a pixel, images that one model cannot be fitted on."""
    smallest = max(SMALLEST_SIDE, _block_side(settings))
    if all(min(image.height, image.width) < smallest for image in images):
        first = images[0]
        raise GCBDError(
            f"Planes of {first.height}×{first.width} pixels (axes {first.axes}) are too small to "
            f"learn noise from: the smallest size is {smallest}×{smallest}. Check the axes, or "
            "fit on a larger image from the same instrument and apply that model."
        )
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


def _search(windows: list[Window], settings: Settings, monitor: Monitor) -> BlockSet | None:
    units = (paper.range_units if isinstance(settings, Paper) else search.working_units)(windows)
    if units is None:
        return None
    if isinstance(settings, Paper):
        sets = []
        for window in windows:
            monitor.check()
            sets.append(paper.cut_blocks(window, units, settings))
        return sets[0].plus(*sets[1:])
    cuts = []
    for window in windows:
        monitor.check()
        cuts.append(search.cut_blocks(window, units))
    cuts = [cut for cut in cuts if cut[0]]
    return search.search(cuts, windows, monitor) if cuts else None


def _checked_on_differences(
    blocks: BlockSet,
    images: list[Planes],
    channel: Channel,
    windows: list[Window],
    monitor: Monitor,
) -> BlockSet:
    surer = difference_blocks(images, channel, windows, blocks.units, monitor)
    if not surer or not (blocks.scene_doubt or misjudged(blocks, surer)):
        return blocks
    monitor.note(
        "Single planes mix the noise up with fine detail, so it is taken from the differences "
        "between planes. A fixed pattern, if there is one, is kept."
    )
    return surer


def _why_no_blocks(valid: bool, settings: Settings) -> str:
    if not valid:
        return NO_VALID_PIXEL
    if isinstance(settings, Paper):
        return (
            "No noise was found: no patch passes the paper's test of smoothness, which fails on "
            "dark or background-subtracted images. Use preset 'standard', or raise mu and gamma."
        )
    return (
        "No noise was found: the image has no 16×16 patch free of constant areas and bad pixels. "
        "Check that this is the raw image, and not a mask or a blank plane."
    )


def _describe(blocks: Blocks, monitor: Monitor) -> None:
    sentence = f"Found {len(blocks)} noise blocks."
    if blocks.clipped_share >= 0.005:
        sentence += f" {blocks.clipped_share:.0%} of the pixels are clipped or blank, and are kept."
    monitor.note(sentence)
    if any(own.scene_doubt > 0.5 for own in blocks.sets.values()):
        monitor.note(
            "Even the smoothest parts are mostly detail, so little is taken for noise. "
            "Fitting on an image with some empty background may remove more."
        )
    spectra = [own.profile.spectrum for own in blocks.sets.values() if own.follows_level]
    if any(len(spectrum) == 1 and is_correlated(spectrum) for spectrum in spectra):
        monitor.note(
            "Neighbouring pixels share their noise, as after demosaicing or resampling. A fine, "
            "even texture looks the same, so check that what is removed is not specimen."
        )
    covered = {(channel.index, sample) for channel in blocks.sets for sample in channel.samples}
    for index, sample in np.ndindex(blocks.images[0].channels, blocks.images[0].samples):
        if (index, sample) not in covered:
            monitor.note(f"No noise was found in {Channel(index, (sample,))}; it is copied.")
