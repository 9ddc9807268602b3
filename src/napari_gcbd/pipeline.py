"""All the stages in one call."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, as_list, open_all
from napari_gcbd.blocks.extract import Blocks, extract_blocks
from napari_gcbd.denoiser import paper as dncnn
from napari_gcbd.devices import choose_device
from napari_gcbd.errors import GCBDError
from napari_gcbd.fallback import run_stage
from napari_gcbd.matching import wording
from napari_gcbd.matching.check import check_of_own
from napari_gcbd.matching.groups import Group, groups_by_noise
from napari_gcbd.model.model import Model
from napari_gcbd.model.train import train_denoiser
from napari_gcbd.noise import paper as dcgan
from napari_gcbd.noise.model import train_noise_model
from napari_gcbd.presets import Paper, Preset, Recipe, checked_seed, for_neighbours
from napari_gcbd.progress import Monitor, Progress, Stop, duration
from napari_gcbd.stacks.borrowing import axes_to_try, check_can_borrow


def fit(
    images: Any,
    axes: str | Sequence[str | None] | None = None,
    *,
    preset: Preset = "standard",
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Model:
    """Learn the noise of one or more images, and train a model that removes it.

    Examples
    --------
    >>> gcbd.fit([first, second]).save("scope.gcbd")  # doctest: +SKIP
    """
    checked_seed(seed), choose_device(device)
    blocks = extract_blocks(images, axes, preset=preset, progress=progress, stop=stop)
    check_can_borrow(blocks)
    if isinstance(blocks.settings, Paper):
        monitor = Monitor("noise", progress, stop)
        run_stage(partial(_say_how_long, blocks, blocks.settings, monitor), device, monitor)
    noise = train_noise_model(blocks, seed=seed, device=device, progress=progress, stop=stop)
    return train_denoiser(noise, seed=seed, device=device, progress=progress, stop=stop)


def _say_how_long(blocks: Blocks, settings: Paper, monitor: Monitor, where: torch.device) -> None:
    seconds = sum(
        dcgan.seconds_needed(own, settings, where, monitor)
        + dncnn.seconds_needed(len(channel.samples), settings, where, monitor)
        for channel, own in blocks.sets.items()
    )
    monitor.note(f"The paper's recipe will take about {duration(seconds)} in all.")


def denoise(
    image: Any,
    axes: str | Sequence[str | None] | None = None,
    *,
    variance: Any = None,
    preset: Preset = "standard",
    seed: int = 0,
    device: str = "auto",
    keep_dtype: bool = False,
    neighbours: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Any:
    """Remove unknown noise, with no clean reference and no noise level.

    Cuts noise out of the image's smooth parts, teaches a GAN to make more of it, trains a
    denoiser on clean images plus that noise, and applies it.

    Parameters
    ----------
    image
        An array, `Image`, `Planes` or napari layer. A list gives a list, and its images share a
        model where they share a noise.
    axes
        Letters of ``TZCYXS``. Left out, they come from the layer, or from the shape.
    variance
        Of each pixel's noise, up to a factor, in the image's shape or one that broadcasts to it; a
        list for a list of images. Left out, that of the `Image` or layer, if it has one.
    preset
        "quick", "standard", "thorough" or "paper".
    device
        "auto" takes CUDA, else Apple's MPS, else the CPU.
    neighbours
        The planes of a stack borrow from those beside them where they are found to be alike. "off"
        denoises each alone, and "T", "Z" or "Q" borrows along that axis.
    progress, stop
        Called with each `Update`; and asked often whether to give up, which raises `Cancelled`.

    Returns
    -------
    An array of the input's shape, in its units.

    References
    ----------
    Chen, Chen, Chao and Yang, "Image Blind Denoising With Generative Adversarial Network Based
    Noise Modeling", CVPR 2018.

    Examples
    --------
    >>> clean = gcbd.denoise(stack, axes="TYX")  # doctest: +SKIP
    """
    checked_seed(seed), choose_device(device)
    planes, single = open_all(image, axes, variance), as_list(image)[0] is image
    names = [f"image {i}" for i in range(len(planes))]
    for own in planes:
        axes_to_try(own, neighbours)
    preset = for_neighbours(preset, neighbours)
    hooks: dict[str, Any] = {"device": device, "progress": progress, "stop": stop}
    monitor = Monitor("blocks", progress, stop)
    announce(planes, monitor)
    for own, name in zip(planes, names, strict=True):
        if not own.stored.has_valid_pixel():
            raise GCBDError(NO_VALID_PIXEL if single else f"In the list, {name}: {NO_VALID_PIXEL}")
    groups = _groups(planes, monitor)
    if len(groups[0].fitted) < len(planes):
        monitor.note(wording.of_groups(groups, names))
    for fitted, _ in groups[1:]:  # the first is checked as it is fitted
        if isinstance(preset, Recipe) and preset.must_borrow:
            own_planes = [planes[i] for i in fitted]
            check_can_borrow(
                extract_blocks(own_planes, preset=preset, progress=lambda _: None, stop=stop)
            )
    results = {}
    for fitted, adapted in groups:
        model = fit([planes[i] for i in fitted], preset=preset, seed=seed, **hooks)
        for i in fitted + adapted:
            check = check_of_own(planes[i]) if fitted == [i] else "warn"
            results[i] = model.apply(
                planes[i], keep_dtype=keep_dtype, check=check, neighbours=neighbours, **hooks
            )
    return results[0] if single else [results[i] for i in range(len(planes))]


def _groups(images: Sequence[Planes], monitor: Monitor) -> list[Group]:
    """Mosaics share no model with other images."""
    groups = []
    for mosaic in dict.fromkeys(image.stored.is_mosaic for image in images):
        kind = [i for i, image in enumerate(images) if image.stored.is_mosaic == mosaic]
        for fitted, adapted in groups_by_noise([images[i] for i in kind], monitor):
            groups.append(Group([kind[i] for i in fitted], [kind[i] for i in adapted]))
    return groups
