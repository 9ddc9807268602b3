"""Which of several images can share a model."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.profile.profiles import read_profiles
from napari_gcbd.model.matching.survey import Survey, survey
from napari_gcbd.presets import Grain
from napari_gcbd.progress import Monitor

_PIXELS = 2**19  # of the images that others are compared with; as many as vote on the spectrum


class Members(NamedTuple):
    """The indices of the images in one group."""

    fitted: list[int]  # these have one noise
    adapted: list[int]  # these have it too, but for its gain, offset or level


def groups_by_noise(
    images: Sequence[Planes], pooled: Sequence[Survey], grain: Grain, monitor: Monitor
) -> list[Members]:
    """One group, unless an image stands out from all of them `pooled`: a mixture suits none."""
    rest = list(range(len(images)))
    if all(_is_alike(found) for found in pooled):
        return [Members(rest, [])]
    groups = []
    while rest:
        leader = min(rest, key=lambda i: pooled[i].outcome in ("busy", "small"))
        others = [i for i in rest if i != leader]
        found = surveys([images[leader]], [images[i] for i in others], grain, monitor)
        apart = {i: one for i, one in zip(others, found, strict=False) if not _is_alike(one)}
        fitted = [i for i in rest if i not in apart]
        rest = [i for i, one in apart.items() if one.outcome == "different"]
        groups.append(Members(fitted, [i for i in apart if i not in rest]))
    return groups


def _is_alike(found: Survey) -> bool:
    rescaled = any(a.rescales for f in found.findings.values() for a in f.adaptations)
    return found.outcome != "different" and not rescaled


def surveys(
    known: Sequence[Planes], images: Sequence[Planes], grain: Grain, monitor: Monitor
) -> list[Survey]:
    """The images against the noise of the known ones. None if these have no noise to learn."""
    profiles = read_profiles(known, _PIXELS, monitor, grain) if images else {}
    return [survey(profiles, image, monitor) for image in images] if profiles else []
