"""How a stack is cut. It does not depend on the tiles asked for, so neither does the result."""

from dataclasses import dataclass
from typing import NamedTuple

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import HALO
from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.learning.network.unet import REACH

# Of a tile, by samples. The layers hold about twenty planes of it, and a movie has its guides too.
_SIDES, _MOVIE_SIDES = {1: 512, 3: 192}, {1: 352, 3: 192}
_MOST_VALUES = 16_000_000  # in a tile or a window, and the planes beside it
_LONGEST_SLAB = 64  # planes, since the first is not shown before the last is done
FEWEST_FRAMES = 8  # fewer are all within the network's reach
_LONGEST = 160  # frames. On calcium imaging, twice as many gain under 0.5 dB
_FADE = 1 / 3  # of a tile's length


def _room(planes: Planes, side: int) -> int:
    """For how many planes of a tile, with its halo."""
    read = side + 2 * HALO
    values = min(planes.height, read) * min(planes.width, read) * planes.samples
    return _MOST_VALUES // values - 2 * REACH


class Slabs(NamedTuple):
    length: int
    side: int  # at most

    @staticmethod
    def of(planes: Planes, axis: int, is_movie: bool) -> "Slabs":
        side = (_MOVIE_SIDES if is_movie else _SIDES)[planes.samples]
        count = -(-planes.shape[axis] // min(_room(planes, side), _LONGEST_SLAB))
        is_whole = max(planes.height, planes.width) <= side + 2 * HALO
        return Slabs(-(-planes.shape[axis] // count), side + 2 * HALO * is_whole)


@dataclass(frozen=True)
class Windows:
    """A long movie's. They overlap, and fade into each other.

    Each is centred on the border of two tiles. So a tile needs two, and shares each with a
    neighbour, which computes it from the same frames.
    """

    frames: int  # in the movie
    step: int  # from one window to the next, and the length of a tile

    @staticmethod
    def of(planes: Planes, axis: int) -> "Windows | None":
        if (frames := planes.shape[axis]) < FEWEST_FRAMES:
            return None
        longest = min(_room(planes, _MOVIE_SIDES[planes.samples]), _LONGEST)
        if frames <= longest:
            return Windows(frames, frames)
        tiles = -(-frames // int(longest / (1 + _FADE)))
        return Windows(frames, -(-frames // tiles))

    @property
    def _fade(self) -> int:
        return int(self.step * _FADE)

    @property
    def length(self) -> int:
        return min(self.step + self._fade, self.frames)

    @property
    def reach(self) -> int:
        """The frames that a tile reads on each side of its own."""
        return (self.length + 1) // 2

    def _window(self, index: int) -> range:
        """At the movie's ends it moves inwards, as far as its tiles read."""
        last = (self.frames - 1) // self.step
        start = min(index * self.step - self.reach, self.frames - self.length)
        start = max(start, min(index, last) * self.step - self.reach, 0)
        return range(start, min(start + self.length, self.frames))

    def shares(self, tile: int, frame: int) -> list[tuple[range, float]]:
        """The windows that a frame is made of, for the tile that holds the frame `tile`."""
        if self.step == self.frames:
            return [(range(self.frames), 1)]
        index = tile // self.step
        later = (frame + 0.5 - (index + 0.5) * self.step) / max(self._fade - 2, 1) + 0.5
        shares = (min(1 - later, 1), min(later, 1))
        return [(self._window(index + i), share) for i, share in enumerate(shares) if share > 0]


class Movie(NamedTuple):
    """How the planes of one channel borrow from many others."""

    windows: Windows
    pattern: FixedPattern  # what far planes have in common, which may be less than near ones have
    spectral: bool  # whether they are wavelengths
