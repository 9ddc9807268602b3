"""A long movie is modelled in windows of time that overlap, and fade into each other.

Each window is centred on the border of two tiles. So a tile needs two, and shares each with a
neighbour, which computes it from the same frames.
"""

from dataclasses import dataclass
from typing import NamedTuple

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import HALO, TILE
from napari_gcbd.profile.fixed_pattern import FixedPattern

FEWEST_FRAMES = 8  # fewer are all within the network's reach
_LONGEST = 160  # frames. On calcium imaging, twice as many gain under 0.5 dB
_SHORTEST = 30  # below this, tiles get smaller instead
_MOST_VALUES = 16_500_000  # in a window; up to 80 bytes are held for each
_SIDES = (1024, 768, 512, 256)  # of a tile. At 256, the halo is two thirds of the work
_FADE = 1 / 3  # of a tile's length


def _values(planes: Planes, side: int) -> int:
    """In one frame of a tile, with its halo."""
    read = side + 2 * HALO
    return min(planes.height, read) * min(planes.width, read) * planes.samples


@dataclass(frozen=True)
class Windows:
    frames: int  # in the movie
    step: int  # from one window to the next, and the length of a tile
    side: int = TILE  # of a tile, at most

    @staticmethod
    def of(planes: Planes, axis: int) -> "Windows | None":
        """They do not depend on the tiles that were asked for, so neither does the result."""
        if (frames := planes.shape[axis]) < FEWEST_FRAMES:
            return None
        fits = (s for s in _SIDES if _values(planes, s) * min(frames, _SHORTEST) <= _MOST_VALUES)
        side = next(fits, _SIDES[-1])
        longest = min(_MOST_VALUES // _values(planes, side), _LONGEST)
        if frames <= longest:
            return Windows(frames, frames, side)
        tiles = -(-frames // int(longest / (1 + _FADE)))
        return Windows(frames, -(-frames // tiles), side)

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
        later = (frame + 0.5 - (index + 0.5) * self.step) / (self._fade - 2) + 0.5
        shares = (min(1 - later, 1), min(later, 1))
        return [(self._window(index + i), share) for i, share in enumerate(shares) if share > 0]


class Movie(NamedTuple):
    """How the planes of one channel borrow from many others."""

    windows: Windows
    pattern: FixedPattern  # what far planes have in common, which may be less than near ones have
    spectral: bool  # whether they are wavelengths
