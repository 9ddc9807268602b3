"""A first look at the result: noise blocks and the shipped weights, with no training."""

from typing import Any

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, as_planes
from napari_gcbd.blocks import bands, leak, search
from napari_gcbd.blocks.channels import Channel, read_sample, sample_groups, select
from napari_gcbd.blocks.extract import check_fit_together
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.model import Model
from napari_gcbd.errors import GCBDError
from napari_gcbd.network.base import base_network
from napari_gcbd.presets import Recipe
from napari_gcbd.progress import Monitor, Progress, Stop, Update

AS_IT_IS: dict[str, Any] = {"check": "off", "neighbours": "off"}
_RECIPE = Recipe("preview", sample_pixels=2**18, gan_steps=0, tuning_steps=0)
_PLENTY = 2**17  # pixels, from which blocks need not overlap


def preview(
    image: Any,
    axes: str | None = None,
    *,
    variance: Any = None,
    device: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Any:
    """Denoise roughly and at once, to judge whether `denoise` is worth the wait.

    The noise is read from a small sample of blocks, and the shipped network removes it as it is,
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

    return model.apply(planes, device=device, progress=count, stop=stop, **AS_IT_IS)


def untrained_model(planes: Planes, monitor: Monitor) -> Model:
    """The shipped weights, told of this image's noise. Apply it `AS_IT_IS`."""
    planes = planes.sites
    check_fit_together([planes], _RECIPE)
    denoisers = {
        channel: ChannelDenoiser(profile, base_network(len(channel.samples)))
        for channel, profile in _profiles(planes, monitor).items()
    }
    return Model(denoisers, planes.channels, planes.samples, _RECIPE.name, 0, {})


def _profiles(planes: Planes, monitor: Monitor) -> dict[Channel, Profile]:
    profiles, valid = {}, False
    for index in range(planes.channels):
        sample = read_sample([planes], index, _RECIPE.sample_pixels, search.STRIDE, monitor)
        valid = valid or bool(sample)
        for samples in sample_groups(sample) if sample else []:
            if profile := _profile(select(sample, samples)):
                profiles[Channel(index, samples)] = profile
    if not profiles:
        raise GCBDError(
            "No noise was found: the image has no 16×16 patch free of constant areas and bad "
            "pixels. Check that this is the raw image."
            if valid
            else NO_VALID_PIXEL
        )
    return profiles


def _profile(windows: list[Window]) -> Profile | None:
    """The full search, but for its refinement, which runs the network up to eight times."""
    if (units := search.working_units(windows)) is None:
        return None
    plenty = sum(window.good.sum() for window in windows) >= _PLENTY
    stride = bands.SIZE if plenty else search.STRIDE
    cuts = [cut for window in windows if (cut := search.cut_blocks(window, units, stride))[0]]
    return leak.without_scene(*search.choose_blocks(cuts)).profile if cuts else None
