"""The planes beside a plane, along one axis of a stack."""

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.regions import Region


def stack_axes(planes: Planes) -> list[int]:
    """The array's axes along which a plane has neighbours. Channels are never neighbours."""
    return [a for a in planes.plane_axes if planes.axes[a] != "C" and planes.shape[a] > 1]


def moved(planes: Planes, region: Region, axis: int, offset: int) -> Region | None:
    """The same rectangle, some planes on. None past the ends."""
    plane, place = list(region.plane), planes.plane_axes.index(axis)
    plane[place] += offset
    return region._replace(plane=tuple(plane)) if 0 <= plane[place] < planes.shape[axis] else None
