"""A first look at the result: a reading of the noise and the shipped weights, with no training."""

from typing import Any

from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, as_planes
from napari_gcbd.blocks.profile.profiles import read_profiles
from napari_gcbd.denoiser.channel import ChannelDenoiser, NetworkOptions
from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.network.base import base_network
from napari_gcbd.model.model import Model
from napari_gcbd.options import Spikes
from napari_gcbd.presets import Grain, Recipe
from napari_gcbd.progress import Monitor, Progress, Stop, Update
from napari_gcbd.stages.blocks import check_fit_together, why_no_blocks

AS_IT_IS: dict[str, Any] = {"check": "off", "neighbours": "off", "verdict": False}
_RECIPE = Recipe("preview", sample_pixels=2**18, gan_steps=0, tuning_steps=0)


def preview(
    image: Any,
    axes: str | None = None,
    *,
    variance: Any = None,
    device: str = "auto",
    spikes: Spikes = "remove",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Any:
    """Denoise roughly and at once, to judge whether `denoise` is worth the wait.

    The noise is read from a small sample, and the shipped network removes it as it is,
    plane by plane. Nothing is trained or checked, so look at a preview but do not measure on it.

    Returns
    -------
    An array of the input's shape, in its units.

    Examples
    --------
    >>> rough = gcbd.preview(stack[0])  # doctest: +SKIP
    """
    planes, monitor = as_planes(image, axes, variance), Monitor("blocks", progress, stop)
    announce([planes], monitor, fitting=False)
    model = untrained_model(planes, monitor)

    def count(update: Update) -> None:  # the notes are about choices that a preview does not offer
        if progress is not None and not update.note:
            progress(update)

    return model.apply(planes, device=device, spikes=spikes, progress=count, stop=stop, **AS_IT_IS)


def untrained_model(planes: Planes, monitor: Monitor, grain: Grain = "auto") -> Model:
    """The shipped weights, told of this image's noise. Apply it `AS_IT_IS`."""
    planes = planes.sites
    check_fit_together([planes], _RECIPE)
    if not (profiles := read_profiles([planes], _RECIPE.sample_pixels, monitor, grain)):
        raise GCBDError(why_no_blocks(planes.has_valid_pixel(), _RECIPE))
    denoisers = {
        channel: ChannelDenoiser(
            profile, base_network(len(channel.samples)), NetworkOptions(margin=True)
        )
        for channel, profile in profiles.items()
    }
    return Model(denoisers, planes.channels, planes.samples, _RECIPE.name, 0, {})
