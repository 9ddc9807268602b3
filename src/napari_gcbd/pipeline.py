"""From images to results: validate, group by noise, fit, and apply. Every front end runs this."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, as_list, open_all
from napari_gcbd.errors import GCBDError, NoNoise
from napari_gcbd.learning.devices import choose_device
from napari_gcbd.model.matching import wording
from napari_gcbd.model.matching.groups import groups_by_noise, surveys
from napari_gcbd.model.matching.survey import Survey, survey
from napari_gcbd.model.model import Model
from napari_gcbd.model.plan import Plan
from napari_gcbd.options import RunOptions, Spikes
from napari_gcbd.presets import Grain, Preset
from napari_gcbd.progress import Progress, Stop
from napari_gcbd.stacks.borrowing import axes_to_try
from napari_gcbd.stages.blocks import Blocks, as_read_by, extract_blocks
from napari_gcbd.stages.denoiser import train_denoiser
from napari_gcbd.stages.method import method_for
from napari_gcbd.stages.noise import train_noise_model


@dataclass(eq=False)
class Group:
    """The images that one model is fitted on, and what has been made of them so far."""

    images: list[Planes]
    blocks: Blocks | None = None
    model: Model | None = None
    surveys: dict[Planes, Survey] = field(default_factory=dict)  # against the blocks' noise


class Pipeline:
    """`add` every image, then ask for each one's `plan`. A step runs when first needed, and once.

    Given a `model`, it fits nothing.
    """

    def __init__(self, options: RunOptions, model: Model | None = None) -> None:
        self.options, self.model, self.settings = options, model, options.settings
        if model is None:
            choose_device(options.device)
        self.names: dict[Planes, str] = {}
        self._waiting: dict[Planes, Hashable] = {}  # not grouped yet, each with its kind
        self._kinds: dict[Planes, Hashable] = {}
        self._groups: dict[Planes, Group] = {}

    def add(self, image: Planes, name: str, source: Hashable = None) -> None:
        """Refuse an image that cannot be denoised. Those of another `source` share no model."""
        axes_to_try(image, self.options.neighbours)
        if not image.has_valid_pixel():
            raise GCBDError(NO_VALID_PIXEL)
        self.names[image] = name
        if self.model is not None:
            self.model.planes_of(image)
            self._groups[image] = Group([], model=self.model)
        else:  # another pixel type means other units
            kind = source, image.channels, image.samples, image.is_mosaic, image.dtype
            self._kinds[image] = self._waiting[image] = kind

    def drop(self, images: Iterable[Planes]) -> None:
        """Go on without these. Those that were to learn from them are grouped again."""
        dropped = set(images)
        for image, group in list(self._groups.items()):
            if group.model is None and not dropped.isdisjoint(group.images):
                del self._groups[image]
                self._waiting[image] = self._kinds[image]
        for image in dropped:
            self._waiting.pop(image, None)

    def group_of(self, image: Planes) -> Group:
        if image not in self._groups:
            kind = self._waiting[image]
            alike = [other for other, its_kind in self._waiting.items() if its_kind == kind]
            self._groups |= self._grouped(alike)
            for other in alike:
                del self._waiting[other]
        return self._groups[image]

    def blocks_for(self, image: Planes) -> Blocks:
        group = self.group_of(image)
        if group.blocks is None:
            group.blocks = self._blocks(group.images)
        return group.blocks

    def model_for(self, image: Planes) -> Model:
        group = self.group_of(image)
        if group.model is None:
            group.model, group.blocks = train(self.blocks_for(image), self.options), None
        return group.model

    def plan(self, image: Planes, **changes: Any) -> Plan:
        """Once for each image, with `changes` to the options. Its model is then let go."""
        model, group = self.model_for(image), self._groups.pop(image)
        options = replace(self.options, **changes)
        if self.model is None:
            # An image needs no comparing with its own model.
            options = replace(options, check="off" if group.images == [image] else "warn")
        return model.plan_for(image, options, group.surveys.pop(image, None))

    def _blocks(self, images: Sequence[Planes]) -> Blocks:
        options = self.options
        return extract_blocks(images, preset=self.settings, grain=options.grain, **options.hooks)

    def _grouped(self, images: list[Planes]) -> dict[Planes, Group]:
        monitor = self.options.monitor("blocks")
        announce(images, monitor)
        if len(images) == 1:
            return {images[0]: Group(images)}
        pooled, sites = Group(images), as_read_by(self.settings, [image.sites for image in images])
        with suppress(NoNoise):  # it is raised again for whoever needs the model
            pooled.blocks = self._blocks(images)
        if pooled.blocks and (profiles := pooled.blocks.measured):
            pairs = zip(images, sites, strict=True)
            pooled.surveys = {image: survey(profiles, own, monitor) for image, own in pairs}
        found = list(pooled.surveys.values()) or surveys(sites, sites, self.options.grain, monitor)
        members = groups_by_noise(sites, found, self.options.grain, monitor)
        if len(members[0].fitted) == len(images):
            return dict.fromkeys(images, pooled)
        monitor.note(wording.of_groups(members, [self.names[image] for image in images]))
        groups: dict[Planes, Group] = {}
        for fitted, adapted in members:
            group = Group([images[i] for i in fitted])
            groups |= {images[i]: group for i in fitted + adapted}
        return groups


def train(blocks: Blocks, options: RunOptions) -> Model:
    """Stages 2 and 3, less the training that would not pay."""
    method = method_for(blocks.settings)
    known = frozenset(c for c, found in blocks.sets.items() if not method.needs_training(found))
    if len(known) == len(blocks.sets):
        options.monitor("noise").note(
            "This noise needs no training: the shipped network removes it as well."
        )
    blocks = replace(blocks, known=known)
    running: dict[str, Any] = {"seed": options.seed, "device": options.device, **options.hooks}
    return train_denoiser(train_noise_model(blocks, **running), **running)


def fit(
    images: Any,
    axes: str | Sequence[str | None] | None = None,
    *,
    preset: Preset = "standard",
    seed: int = 0,
    device: str = "auto",
    grain: Grain = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Model:
    """Learn the noise of one or more images, and train a model that removes it.

    Examples
    --------
    >>> gcbd.fit([first, second]).save("scope.gcbd")  # doctest: +SKIP
    """
    options = RunOptions(preset=preset, seed=seed, device=device, progress=progress, stop=stop)
    choose_device(device)
    return train(extract_blocks(images, axes, preset=preset, grain=grain, **options.hooks), options)


def denoise(
    image: Any,
    axes: str | Sequence[str | None] | None = None,
    *,
    variance: Any = None,
    preset: Preset = "standard",
    seed: int = 0,
    device: str = "auto",
    keep_dtype: bool = False,
    strength: float = 1.0,
    neighbours: str = "auto",
    grain: Grain = "auto",
    spikes: Spikes = "remove",
    verdict: bool = True,
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Any:
    """Remove unknown noise, with no clean reference and no noise level.

    Reads the noise's strength and spectrum from the image, and gives both to a shipped network,
    which removes it. Only for a noise that the network does not know, such as one with outliers or
    banding, is a GAN first taught to make more of it, and the network fine-tuned on that.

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
    strength
        From 0, the input, to 1, the whole result: a plain blend of the two.
    neighbours
        The planes of a stack borrow from those beside them where they are found to be alike. "off"
        denoises each alone, and "T", "Z" or "Q" borrows along that axis.
    grain
        A grain that spans several pixels may be noise or specimen. "auto" removes it only where it
        is surely noise, and otherwise takes just the white noise under it. "noise" and "specimen"
        settle it by hand.
    spikes
        "remove" fills hot pixels and cosmic rays from their surroundings. "keep" leaves them.
        `find_spikes` gives their mask.
    verdict
        End with a note on whether the result can be trusted, as `judge` gives it.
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
    options = RunOptions(
        preset=preset,
        seed=seed,
        device=device,
        keep_dtype=keep_dtype,
        strength=strength,
        neighbours=neighbours,
        grain=grain,
        spikes=spikes,
        verdict=verdict,
        progress=progress,
        stop=stop,
    )
    pipeline, single = Pipeline(options), as_list(image)[0] is image
    # Copies, since one image may be in a list twice.
    images = [copy(planes.stored) for planes in open_all(image, axes, variance)]
    for number, planes in enumerate(images):
        try:
            pipeline.add(planes, f"image {number}")
        except GCBDError as error:
            if single:
                raise
            raise GCBDError(f"In the list, image {number}: {error}") from error
    for planes in images:  # all that can be refused is refused before any training
        pipeline.blocks_for(planes)
    results = [
        pipeline.plan(planes).result(name="" if single else pipeline.names[planes])
        for planes in images
    ]
    return results[0] if single else results
