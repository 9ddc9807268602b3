"""Reading a channel's sample of windows, and deciding which samples share a noise model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from napari_gcbd.arrays.bad_pixels import lone_share
from napari_gcbd.arrays.regions import Readable
from napari_gcbd.arrays.sampling import spread_windows
from napari_gcbd.arrays.windows import Window
from napari_gcbd.progress import Monitor

# These bound the time, where most of an image is blank.
_MOST_READS, _MOST_OVERREAD = 4_000, 16  # windows, and times the pixels that are wanted
_ENOUGH_WINDOWS = 32
# Choices:
_SPARSE_FROM = 0.002  # the share of lone pixels, in an image of single photons
_MOST_FLAT = 0.5  # the share of a fourth sample in constant areas, if it is no alpha
_LEAST_TURNS = 0.2  # turns back for each step onwards, if it is no alpha. White noise has two
_UNEQUALLY_FLAT = 0.3  # between colours' shares in constant areas, if one of them is blank


@dataclass(frozen=True)
class Channel:
    """What one noise model covers: an index along C, and one or three along S."""

    index: int
    samples: tuple[int, ...]

    @property
    def span(self) -> slice:
        """Its samples, which are always consecutive."""
        return slice(self.samples[0], self.samples[-1] + 1)

    def in_words(self, samples: int) -> str:
        """In an image with that many. Its colours are named only where they are taken apart."""
        if len(self.samples) == samples:
            return f"channel {self.index}"
        return f"channel {self.index}, colour {'+'.join(map(str, self.samples))}"

    def __str__(self) -> str:
        return f"channel {self.index}, sample {'+'.join(map(str, self.samples))}"


def read_sample(
    images: Sequence[Readable],
    index: int,
    pixels: int,
    stride: int,
    monitor: Monitor,
    overlap: int = 0,
) -> list[Window]:
    """About `pixels` pixels of one channel. Blank windows do not count, up to a limit."""
    windows: list[Window] = []
    useful = read = 0
    for region in islice(spread_windows(images, index, pixels, stride), _MOST_READS):
        monitor.check()
        image, size = images[region.image], region.height * region.width
        region = region._replace(
            height=min(region.height + overlap, image.height - region.top),
            width=min(region.width + overlap, image.width - region.left),
        )
        values = image.read(region)
        read += size
        spread = np.fmax.reduce(values, None) - np.fmin.reduce(values, None)
        if spread > 0 or (spread == 0 and not windows):
            windows.append(Window(region, values, beam=image.beam))
            useful += size
        if useful >= pixels or read >= _MOST_OVERREAD * pixels:
            break
    return windows


def select(windows: Sequence[Window], samples: tuple[int, ...]) -> list[Window]:
    windows = [replace(w, values=w.values[Channel(0, samples).span]) for w in windows]
    lone = np.mean([lone_share(plane) for w in windows[:_ENOUGH_WINDOWS] for plane in w.values])
    return [replace(w, sparse=bool(lone > _SPARSE_FROM)) for w in windows]


def sample_groups(windows: Sequence[Window]) -> list[tuple[int, ...]]:
    """R, G and B go together, because their noise is correlated. Alpha is left out.

    They go apart where one is blank or a copy of another, as in grey saved as colour.
    """
    count = len(windows[0].values)
    if count not in (3, 4):
        return [(sample,) for sample in range(count)]
    flat = np.mean([w.clipped.mean((1, 2)) for w in windows], axis=0)
    if count == 4 and flat[3] < _MOST_FLAT and _varies_finely(windows, 3):
        return [(0,), (1,), (2,), (3,)]
    copies = any(
        all(np.array_equal(w.values[a], w.values[b], equal_nan=True) for w in windows)
        for a, b in combinations(range(3), 2)
    )
    return [(0,), (1,), (2,)] if copies or np.ptp(flat[:3]) > _UNEQUALLY_FLAT else [(0, 1, 2)]


def _varies_finely(windows: Sequence[Window], sample: int) -> bool:
    """Noise turns back at most pixels where it moves; an alpha ramp or feathered edge does not."""
    steps = [np.diff(w.values[sample]) for w in windows]
    turns = np.concatenate([(s[:, 1:] * s[:, :-1]).ravel() for s in steps])
    return bool(np.sum(turns < 0) > _LEAST_TURNS * np.sum(turns > 0))
