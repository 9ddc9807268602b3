"""The first pass over the frames: where each lies, and how much it counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.combining.frames import Band, Frame
from napari_gcbd.combining.levels import (
    Level,
    Light,
    Noise,
    gain_and_sky,
    light_at,
    median_of,
    noise_of,
)
from napari_gcbd.combining.places import Motion
from napari_gcbd.combining.registration import View
from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.progress import Monitor

Key = tuple[int, Band]  # a channel's band
_SKY_PLACES = 32  # along each side
_IF_ALIGNED = (
    "If they are aligned already, say so: register=False, --no-register in the shell, or Aligned "
    "in napari."
)


@dataclass(frozen=True, eq=False)
class Exposure:
    """A frame that takes part."""

    frame: Frame
    motion: Motion
    levels: dict[Key, Level]


class _Projection:
    """A frame's bands, each averaged over its channel's planes."""

    def __init__(self, frame: Frame, bands: Sequence[Band], monitor: Monitor) -> None:
        self.images: dict[Key, NDArray] = {}
        self.noises: dict[Key, Noise] = {}
        for channel in range(frame.planes.channels):
            planes = [p for p in frame.plane_indices if frame.channel_of(p) == channel]
            noises, total, count = [], np.zeros((), frame.dtype), np.zeros((), frame.dtype)
            for plane in planes:
                monitor.check()
                values = frame.whole(plane)
                noises.append([noise_of(band.of(values)) for band in bands])
                if len(planes) > 1:
                    total, count = total + np.nan_to_num(values), count + np.isfinite(values)
            if len(planes) > 1:
                values = total / np.where(count, count, np.nan)
            for band, noise in zip(bands, np.mean(noises, axis=0), strict=True):
                self.images[channel, band] = band.of(values)
                self.noises[channel, band] = Noise(*noise.tolist())

    @property
    def is_blank(self) -> bool:
        return not any(noise.sigma for noise in self.noises.values())

    def view(self) -> View:
        height, width = np.min([image.shape for image in self.images.values()], axis=0)
        grey = np.zeros((height, width), np.float32)
        for key, image in self.images.items():
            if sigma := self.noises[key].sigma:
                level = median_of(image[::4, ::4])
                grey += np.nan_to_num((image[:height, :width] - level) / sigma, copy=False)
        grey /= noise_of(grey).step or 1
        return View(grey, key[1].pitch)

    def light(self, stars: NDArray, places: NDArray) -> dict[Key, Light]:
        return {
            (channel, band): light_at(image, band.own(stars), band.own(places))
            for (channel, band), image in self.images.items()
        }


def survey(
    frames: Sequence[Frame], bands: Sequence[Band], register: bool, monitor: Monitor
) -> list[Exposure]:
    """Holds one frame at a time. Those that are of no use are left out, and named."""
    first, own = frames[0], _Projection(frames[0], bands, monitor)
    if own.is_blank:
        raise GCBDError(f"{first.name} is blank. Leave it out, or put a better frame first.")
    sides = first.planes.height, first.planes.width
    rows, columns = (np.linspace(0, n - 1, _SKY_PLACES) for n in sides)
    view, places = own.view(), (columns + 1j * rows[:, None]).ravel()
    reference = own.light(view.stars, places)
    exposures = [Exposure(first, Motion(), {key: Level(n) for key, n in own.noises.items()})]
    blank, lost = [], []
    monitor.advance()
    for frame in frames[1:]:
        del own
        if (own := _Projection(frame, bands, monitor)).is_blank:
            blank.append(frame.name)
        elif (motion := view.motion_to(own.view()) if register else Motion()) is None:
            lost.append(frame.name)
        else:
            levels = {
                key: Level(own.noises[key], *gain_and_sky(reference[key], light))
                for key, light in own.light(motion(view.stars), motion(places)).items()
            }
            exposures.append(Exposure(frame, motion, levels))
        monitor.advance()
    if blank:
        monitor.note(f"Left out, as blank: {listed(blank, len(blank))}.")
    if len(exposures) == 1 and lost:
        raise GCBDError(
            f"No frame could be registered to {first.name}. {_IF_ALIGNED} Otherwise put a better "
            "frame first."
        )
    if len(exposures) == 1:
        raise GCBDError(f"Only {first.name} holds an image. Give two exposures or more.")
    if lost:
        sentence = f"Left out, as not registered to {first.name}: {listed(lost, len(lost))}."
        at_rest = all(exposure.motion == Motion() for exposure in exposures)
        monitor.note(
            f"{sentence} {_IF_ALIGNED}" if at_rest or len(lost) > len(exposures) else sentence
        )
    return exposures
