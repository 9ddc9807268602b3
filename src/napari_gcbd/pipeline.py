"""All the stages in one call."""

from collections.abc import Sequence
from typing import Any

from napari_gcbd.arrays.planes import as_list, open_all, paired_with_axes
from napari_gcbd.blocks.extract import Blocks, extract_blocks
from napari_gcbd.denoiser import paper as dncnn
from napari_gcbd.denoiser.model import Model
from napari_gcbd.denoiser.train import train_denoiser
from napari_gcbd.devices import choose_device
from napari_gcbd.matching import wording
from napari_gcbd.matching.check import check_of_own
from napari_gcbd.matching.groups import groups_by_noise
from napari_gcbd.noise import paper as dcgan
from napari_gcbd.noise.model import train_noise_model
from napari_gcbd.presets import Paper, Preset, checked_seed, for_neighbours
from napari_gcbd.progress import Monitor, Progress, Stop, duration
from napari_gcbd.stacks.borrowing import axes_to_try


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
    if isinstance(blocks.settings, Paper):
        _say_how_long(blocks, blocks.settings, device, Monitor("noise", progress, stop))
    noise = train_noise_model(blocks, seed=seed, device=device, progress=progress, stop=stop)
    return train_denoiser(noise, seed=seed, device=device, progress=progress, stop=stop)


def _say_how_long(blocks: Blocks, settings: Paper, device: str, monitor: Monitor) -> None:
    where = choose_device(device)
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
        An array or napari layer. A list gives a list, and its images share a model where they
        share a noise.
    axes
        Letters of ``TZCYXS``. Left out, they come from the layer, or from the shape.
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
    images, planes = as_list(image), open_all(image, axes)
    for own_planes in planes:
        axes_to_try(own_planes, neighbours)
    preset = for_neighbours(preset, neighbours)
    given = [own for _, own in paired_with_axes(image, axes)]
    hooks: dict[str, Any] = {"device": device, "progress": progress, "stop": stop}
    monitor = Monitor("blocks", progress, stop)
    groups = groups_by_noise(planes, preset, monitor)
    if len(groups[0].fitted) < len(images):
        monitor.note(wording.of_groups(groups, [f"image {i}" for i in range(len(images))]))
    results = {}
    for fitted, adapted in groups:
        own_images, own_axes = [images[i] for i in fitted], [given[i] for i in fitted]
        model = fit(own_images, own_axes, preset=preset, seed=seed, **hooks)
        for i in fitted + adapted:
            check = check_of_own(planes[i]) if fitted == [i] else "warn"
            results[i] = model.apply(
                images[i],
                planes[i].axes,
                keep_dtype=keep_dtype,
                check=check,
                neighbours=neighbours,
                **hooks,
            )
    return results[0] if images[0] is image else [results[i] for i in range(len(images))]
