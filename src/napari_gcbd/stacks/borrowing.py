"""Choosing the axis along which planes borrow from their neighbours, and saying why."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import stack_axes
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.network.unet import REACH
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.pattern import lasting_pattern, measure_pattern
from napari_gcbd.stacks.runs import read_runs
from napari_gcbd.stacks.similarity import shared_structure
from napari_gcbd.stacks.windows import Movie, Slabs, Windows

_SHORT, _LONG = 4, 16  # planes in a run
_ENOUGH = 6  # neighbours. Between two axes that have so many, their likeness alone decides
_CHEAP_TO_READ = 2**27  # pixels
_LEAST_SHARED = 0.3
_STEADY = 0.7  # of the structure shared. With less, the planes may be shaking
_MOST_FIXED = 0.7
_ONE_PLANE = Slabs(1, TILE)
_ALONE = "Each plane is denoised alone"
_REFIT = "A new fit can, unless its preset is paper."


@dataclass(frozen=True)
class Borrowing:
    """The choice for one image. The sentence is empty where it has one plane."""

    sentence: str = ""
    axis: int | None = None  # of the array
    letter: str = ""
    patterns: dict[Channel, FixedPattern] = field(default_factory=dict)  # of those that borrow
    movies: dict[Channel, Movie] = field(default_factory=dict)  # unless the stack is too short
    slabs: Slabs = _ONE_PLANE  # its tiles, but for a movie's length

    @property
    def windows(self) -> Windows | None:
        return next((movie.windows for movie in self.movies.values()), None)

    @property
    def length(self) -> int:
        """The planes in a tile."""
        return self.windows.step if self.windows else self.slabs.length

    @property
    def reach(self) -> int:
        """The planes that a tile reads on each side of them."""
        return max(self.windows.reach, REACH) if self.windows else REACH

    @property
    def axes(self) -> dict[Channel, str]:
        return dict.fromkeys(self.patterns, self.letter)


@dataclass(frozen=True)
class _Finding:
    shared: float  # of the structure
    pattern: FixedPattern
    lasting: FixedPattern
    windows: Windows | None

    @property
    def objection(self) -> str:
        if self.pattern.share > _MOST_FIXED:
            return "the planes repeat each other's noise"
        if self.shared < _LEAST_SHARED:
            return "the planes have little in common"
        return ""


def axes_to_try(planes: Planes, neighbours: str) -> list[int]:
    """Checks the option, and reads no pixel. A single plane has none, whatever is asked."""
    axes = stack_axes(planes)
    letters = dict.fromkeys(planes.axes[axis] for axis in axes)
    if not isinstance(neighbours, str) or neighbours not in ("auto", "off", *(letters or "TZQ")):
        raise GCBDError(
            f"neighbours cannot be {neighbours!r} for an image of shape {planes.shape} with axes "
            f"{planes.axes}. Choose one of {', '.join(['auto', 'off', *letters])}."
        )
    return [axis for axis in axes if neighbours in ("auto", planes.axes[axis])]


def choose_borrowing(
    planes: Planes, profiles: Mapping[Channel, NoiseProfile], neighbours: str, monitor: Monitor
) -> Borrowing:
    """`profiles` are those of the channels whose denoisers can borrow."""
    axes = axes_to_try(planes, neighbours)
    if not axes:
        return Borrowing(f"{_ALONE}, as asked." if stack_axes(planes) else "")
    if not profiles:
        if neighbours != "auto":
            raise GCBDError(f"This model cannot borrow from neighbours. {_REFIT}")
        return Borrowing(f"{_ALONE}: this model cannot borrow from neighbours. {_REFIT}")
    found = {
        axis: {c: _measure(planes, c, own, axis, monitor) for c, own in profiles.items()}
        for axis in axes
    }

    def willing(axis: int) -> dict[Channel, _Finding]:
        return {c: f for c, f in found[axis].items() if neighbours != "auto" or not f.objection}

    def worth(axis: int) -> float:
        alike = sum(finding.shared for finding in willing(axis).values())
        return alike * min(planes.shape[axis] - 1, _ENOUGH)

    axis = max(axes, key=lambda axis: (bool(willing(axis)), worth(axis)))
    patterns = {c: f.pattern.at_most(_MOST_FIXED) for c, f in willing(axis).items()}
    asked = neighbours != "auto"
    sentence = _sentence(found[axis], patterns, planes, axis, asked)
    if not patterns:
        return Borrowing(sentence)
    movies = {
        c: Movie(
            f.windows, f.lasting.at_most(_MOST_FIXED), planes.spectral and planes.axes[axis] == "Z"
        )
        for c, f in willing(axis).items()
        if f.windows
    }
    slabs = Slabs.of(planes, axis, bool(movies))
    return Borrowing(sentence, axis, planes.axes[axis], patterns, movies, slabs)


def _measure(
    planes: Planes, channel: Channel, profile: NoiseProfile, axis: int, monitor: Monitor
) -> _Finding:
    # It takes many planes to measure a faint pattern. But a window may cost a plane to read, and
    # large planes are rarely many.
    length = _LONG if _LONG * planes.height * planes.width <= _CHEAP_TO_READ else _SHORT
    runs = read_runs(planes, channel, profile, axis, length, 2, monitor)
    shared, pattern = shared_structure(runs, profile), measure_pattern(runs, profile)
    # Far planes of a z-stack have nothing in common, however many there are.
    is_depth = planes.axes[axis] == "Z" and not planes.spectral
    windows = None if is_depth else Windows.of(planes, axis)
    if windows and shared < _STEADY:
        shared = shared_structure([run.steadied(profile) for run in runs], profile)
    return _Finding(shared, pattern, lasting_pattern(runs, profile, pattern), windows)


def _sentence(
    found: dict[Channel, _Finding],
    patterns: dict[Channel, FixedPattern],
    planes: Planes,
    axis: int,
    asked: bool,
) -> str:
    name = f"axis {axis}" if planes.axes[axis] == "Q" else planes.axes[axis]
    if not patterns:
        objections = dict.fromkeys(finding.objection for finding in found.values())
        return f"{_ALONE}: along {name}, {', or '.join(objections)}."
    most = max(f.windows.length - 1 if f.windows else 2 * REACH for f in found.values())
    most = min(most, planes.shape[axis] - 1)
    ending = ", as asked." if asked else "."
    parts = [f"Each plane borrows from up to {most} neighbours along {name}{ending}"]
    parts += [
        f"Not in channel {c.index}: {f.objection}." for c, f in found.items() if c not in patterns
    ]
    if (fixed := max(pattern.share for pattern in patterns.values())) >= 0.05:
        parts.append(f"About {fixed:.0%} of the noise's variance is a fixed pattern.")
    return " ".join(parts)
