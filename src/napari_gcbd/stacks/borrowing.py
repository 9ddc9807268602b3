"""Choosing the axis along which planes borrow from their neighbours, and saying why."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import REACH, stack_axes
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.errors import GCBDError
from napari_gcbd.profile.fixed_pattern import FixedPattern
from napari_gcbd.profile.noise_profile import NoiseProfile
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.pattern import measure_pattern
from napari_gcbd.stacks.runs import read_runs
from napari_gcbd.stacks.similarity import Similarity, similarity

_SHORT, _LONG = 4, 16  # planes in a run
_CHEAP_TO_READ = 2**27  # pixels
_LEAST_SHARED = 0.3
_MOST_FIXED = 0.7
# Things flash in time. Along another axis, features one plane thick are spectral lines.
_MOST_LONE_IN_TIME, _MOST_LONE = 0.5, 0.003
_ALONE = "Each plane is denoised alone"
_REFIT = "A new fit can, unless its preset is paper or its noise is spiky."


@dataclass(frozen=True)
class Borrowing:
    """The choice for one image. The sentence is empty where it has one plane."""

    sentence: str = ""
    axis: int | None = None  # of the array
    letter: str = ""
    patterns: dict[Channel, FixedPattern] = field(default_factory=dict)  # of those that borrow
    length: int = 1  # planes in a tile
    reach: int = REACH  # planes that a tile reads on each side of them

    @property
    def axes(self) -> dict[Channel, str]:
        return dict.fromkeys(self.patterns, self.letter)


@dataclass(frozen=True)
class _Finding:
    similarity: Similarity
    pattern: FixedPattern
    letter: str

    @property
    def objection(self) -> str:
        if self.pattern.share > _MOST_FIXED:
            return "the planes repeat each other's noise"
        if self.similarity.shared < _LEAST_SHARED:
            return "the planes have little in common"
        if self.similarity.lone > (_MOST_LONE_IN_TIME if self.letter == "T" else _MOST_LONE):
            return "features lie in one plane only"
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
        alike = sum(finding.similarity.shared for finding in willing(axis).values())
        return alike * min(planes.shape[axis] - 1, 2 * REACH)

    axis = max(axes, key=lambda axis: (bool(willing(axis)), worth(axis)))
    patterns = {c: f.pattern.at_most(_MOST_FIXED) for c, f in willing(axis).items()}
    sentence = _sentence(found[axis], patterns, _name(planes, axis), neighbours != "auto")
    return (
        Borrowing(sentence, axis, planes.axes[axis], patterns) if patterns else Borrowing(sentence)
    )


def _measure(
    planes: Planes, channel: Channel, profile: NoiseProfile, axis: int, monitor: Monitor
) -> _Finding:
    # It takes many planes to come upon a spectral line, and a window may cost a plane to read.
    searching = planes.axes[axis] != "T" and math.prod(planes.shape) <= _CHEAP_TO_READ
    runs = read_runs(planes, channel, profile, axis, _LONG if searching else _SHORT, 2, monitor)
    return _Finding(similarity(runs, profile), measure_pattern(runs, profile), planes.axes[axis])


def _name(planes: Planes, axis: int) -> str:
    return f"axis {axis}" if planes.axes[axis] == "Q" else planes.axes[axis]


def _sentence(
    found: dict[Channel, _Finding], patterns: dict[Channel, FixedPattern], name: str, asked: bool
) -> str:
    if not patterns:
        objections = dict.fromkeys(finding.objection for finding in found.values())
        return f"{_ALONE}: along {name}, {', or '.join(objections)}."
    parts = [
        f"Each plane borrows from up to {2 * REACH} neighbours along {name}{', as asked' * asked}. "
        "Brief changes under 5 times the noise are smoothed."
    ]
    parts += [
        f"Not in channel {c.index}: {f.objection}." for c, f in found.items() if c not in patterns
    ]
    if (fixed := max(pattern.share for pattern in patterns.values())) >= 0.05:
        parts.append(f"About {fixed:.0%} of the noise's variance is a fixed pattern.")
    return " ".join(parts)
