"""Which of several images can share a model."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.extract import extract_blocks
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.lazy import Unreadable
from napari_gcbd.matching.own_noise import own_yardstick
from napari_gcbd.matching.survey import Survey, survey
from napari_gcbd.presets import Preset
from napari_gcbd.progress import Monitor


class Group(NamedTuple):
    """Indices of images."""

    fitted: list[int]  # these have one noise
    adapted: list[int]  # these have it too, but for its gain, offset or level


def groups_by_noise(images: Sequence[Planes], preset: Preset, monitor: Monitor) -> list[Group]:
    """One group, unless an image stands out from all of them pooled. A mixture would suit none."""
    rest = list(range(len(images)))
    pooled = _surveys(images, images, preset, monitor) if len(images) > 1 else []
    if all(_is_alike(found) for found in pooled):
        return [Group(rest, [])]
    groups = []
    while rest:
        leader = min(rest, key=lambda i: pooled[i].outcome in ("busy", "small"))
        others = [i for i in rest if i != leader]
        found = _surveys([images[leader]], [images[i] for i in others], preset, monitor)
        apart = {i: own for i, own in zip(others, found, strict=False) if not _is_alike(own)}
        fitted = [i for i in rest if i not in apart]
        rest = [i for i, own in apart.items() if own.outcome == "different"]
        groups.append(Group(fitted, [i for i in apart if i not in rest]))
    return groups


def _is_alike(found: Survey) -> bool:
    rescaled = any(a.rescales for f in found.findings.values() for a in f.adaptations)
    return found.outcome != "different" and not rescaled


def _surveys(
    known: Sequence[Planes], images: Sequence[Planes], preset: Preset, monitor: Monitor
) -> list[Survey]:
    """The images against the noise of the known ones. None if these have no noise to learn."""
    if not images:
        return []
    try:
        blocks = extract_blocks(
            list(known), preset=preset, progress=lambda _: None, stop=monitor.stop
        )
    except Unreadable:
        raise
    except GCBDError:
        return []  # the fit says why
    yardsticks = {
        channel: own_yardstick(own.profile, blocks.windows[channel])
        for channel, own in blocks.sets.items()
    }
    return [survey(yardsticks, image, monitor) for image in images]
