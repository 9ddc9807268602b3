"""Choosing between the noise that single planes show, and that of their differences."""

from collections.abc import Sequence

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.differences import measure_differences, misjudged
from napari_gcbd.blocks.profile.halves import measure_halves
from napari_gcbd.blocks.profile.measure import Measurement, measure
from napari_gcbd.presets import Grain
from napari_gcbd.progress import Monitor


def surest_reading(
    windows: Sequence[Window],
    images: Sequence[Planes],
    channel: Channel,
    grain: Grain,
    monitor: Monitor,
) -> Measurement | None:
    """Two halves measure the noise. So do a stack's still planes, where single ones mislead."""
    if (found := measure(windows, monitor, grain)) is None or grain != "auto":
        return found
    read = (images[w.region.image].read_difference(w.region) for w in found.windows)
    differences = [own if own is None else own[channel.span] for own in read]
    halves = measure_halves(found.windows, differences, monitor)
    if halves is None and any(own is not None for own in differences):
        monitor.note(
            "The specimen moved or faded between the two halves, so their difference is not used."
        )
    surer = halves or measure_differences(images, channel, found.windows, monitor)
    if surer is None or surer.profile.may_hold_detail:
        return found
    wrong = found.profile.basis == "doubt" or misjudged(found.profile, surer.profile)
    if halves:
        monitor.note("The noise is measured on the difference of the two halves.")
    elif wrong:
        monitor.note(
            "Single planes mix the noise up with fine detail, so it is taken from the "
            "differences between planes. A fixed pattern, if there is one, is kept."
        )
    return surer.on("differences") if wrong else halves or found
