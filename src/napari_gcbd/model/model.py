"""Stage 4: a trained model, and applying it."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from torch import nn

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.mosaic import SITES
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.planes import Planes, as_planes
from napari_gcbd.arrays.spikes.masks import finder_for
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.errors import GCBDError, NoiseMismatch
from napari_gcbd.learning.network.unet import UNet
from napari_gcbd.model import model_file
from napari_gcbd.model.fitted import Fitted, Match
from napari_gcbd.model.matching.adaptation import adapted_profile
from napari_gcbd.model.matching.survey import Survey, survey
from napari_gcbd.model.matching.variance_maps import NOT_BELIEVED, map_meanings
from napari_gcbd.model.matching.wording import APPLIED_ANYWAY
from napari_gcbd.model.old_models import network_for_stacks
from napari_gcbd.model.plan import Plan
from napari_gcbd.options import Check, RunOptions, Spikes
from napari_gcbd.progress import Monitor, Progress, Stop
from napari_gcbd.stacks.borrowing import axes_to_try, choose_borrowing


@dataclass(frozen=True, repr=False, eq=False)
class Model(Fitted):
    """A denoiser for images taken under the conditions of those it was fitted on."""

    def match(
        self,
        image: Any,
        axes: str | None = None,
        *,
        variance: Any = None,
        check: Check = "stop",
        stop: Stop | None = None,
    ) -> Match["Model"]:
        """Compare an image's noise with the model's, from up to five planes of each channel.

        Raises `NoiseMismatch` for another spectrum, tail or shape of curve, unless `check` is
        "warn". `apply` does this first.

        Examples
        --------
        >>> print(model.match(stack, "TYX").sentence)  # doctest: +SKIP
        """
        return self._match(
            self.planes_of(image, axes, variance), RunOptions(check=check, stop=stop)
        )

    def _match(
        self, planes: Planes, options: RunOptions, found: Survey | None = None
    ) -> Match["Model"]:
        if planes.channels != self.channels:
            return self.for_each_site()._match(planes, options)
        monitor = options.monitor("apply")
        match = Match("unchecked", "The image's noise is not checked.", self)
        if options.check != "off":
            found = found or survey(self.profiles, planes, monitor)
            sentence = found.sentence
            if found.outcome == "different":
                if options.check == "stop":
                    raise NoiseMismatch(sentence)
                sentence = f"{sentence} {APPLIED_ANYWAY}"
            match = Match(found.outcome, sentence, self._adapted(found))
        return match if planes.variance is None else _with_variance(match, planes, monitor)

    def for_each_site(self) -> "Model":
        """A model of grey images, made one of mosaics."""

        def repeated(by_channel: dict[Channel, Any]) -> dict[Channel, Any]:
            return {
                replace(channel, index=SITES * channel.index + site): own
                for channel, own in by_channel.items()
                for site in range(SITES)
            }

        return replace(
            self,
            channels=SITES * self.channels,
            denoisers=repeated(self.denoisers),
            samplers=repeated(self.samplers),
            readings=repeated(self.readings),
        )

    def _adapted(self, found: Survey) -> "Model":
        if not any(finding.adaptations for finding in found.findings.values()):
            return self

        def adapted(channel: Channel, profile: NoiseProfile) -> NoiseProfile:
            return adapted_profile(profile, found.findings[channel].adaptations)

        return replace(
            self,
            denoisers={
                c: replace(d, profile=adapted(c, d.profile)) for c, d in self.denoisers.items()
            },
            readings={c: adapted(c, own) for c, own in self.readings.items()},
        )

    def planes_of(self, image: Any, axes: str | None = None, variance: Any = None) -> Planes:
        """The image as the denoisers see it, if it has the model's channels.

        A mosaic's sites are four channels. They may also share the denoiser of one.
        """
        planes = as_planes(image, axes, variance).stored
        if not all(isinstance(own.network, UNet) for own in self.denoisers.values()):
            planes = planes.with_spikes()  # the published method knows none
        if planes.samples == self.samples and self.channels in (
            planes.channels,
            planes.sites.channels,
        ):
            return planes.sites
        if planes.samples != self.samples:
            advice = "If an axis of this image holds colours, name it S; if it does not, T or Z."
        elif self.channels == SITES * planes.channels:
            advice = (
                "Give it all the channels. If both are raw colour mosaics, say so: "
                "gcbd.Planes(image, mosaic=True), or --mosaic in the shell."
            )
        elif self.channels > planes.channels:
            advice = "Give it all the channels together. If an axis holds them, name it C."
        else:
            advice = (
                "Give it only the channels that it was fitted on. If C holds frames, name it T."
            )
        raise GCBDError(
            f"This model is for {_kind_of_image(self.channels, self.samples)}, but this is "
            f"{_kind_of_image(planes.channels, planes.samples)} (axes {planes.axes}). {advice} "
            "Otherwise, fit a model on images like this one."
        )

    def plan(
        self, image: Any, axes: str | None = None, *, variance: Any = None, **options: Any
    ) -> Plan:
        """What `apply` would do with these options. Only samples of the image are read."""
        return self.plan_for(as_planes(image, axes, variance), RunOptions(**options))

    def plan_for(self, planes: Planes, options: RunOptions, found: Survey | None = None) -> Plan:
        """Check that the model suits the image, say what was found, and divide the work.

        `found` spares the comparison of their noise, where that has been made.
        """
        planes, monitor = self.planes_of(planes), options.monitor("apply")
        axes_to_try(planes, options.neighbours)
        announce([planes], monitor, fitting=False)
        match = self._match(planes, options, found)
        if options.check != "off" and match.outcome != "same":
            monitor.note(match.sentence)
        monitor.note(match.variance_note)
        for sentence in finder_for(planes).doubts if options.spikes == "remove" else ():
            monitor.note(sentence)
        able = {c: d.profile for c, d in match.model.denoisers.items() if d.can_borrow}
        borrowing = choose_borrowing(planes, able, options.neighbours, monitor)
        monitor.note(borrowing.sentence)
        as_saved = self if self.channels == planes.channels else self.for_each_site()
        for channel in borrowing.patterns:
            if (own := as_saved.denoisers[channel]).options.neighbours == "unlearned":
                network = network_for_stacks(own, as_saved.samplers[channel], self.seed, options)
                match = replace(match, model=match.model._with_network(channel, network))
        return Plan(match, planes, borrowing, options)

    def _with_network(self, channel: Channel, network: nn.Module) -> "Model":
        denoiser = replace(self.denoisers[channel], network=network)
        return replace(self, denoisers=self.denoisers | {channel: denoiser})

    def apply(
        self,
        image: Any,
        axes: str | None = None,
        *,
        variance: Any = None,
        out: Any = None,
        keep_dtype: bool = False,
        strength: float = 1.0,
        device: str = "auto",
        tile: int = TILE,
        check: Check = "stop",
        neighbours: str = "auto",
        spikes: Spikes = "remove",
        verdict: bool = True,
        progress: Progress | None = None,
        stop: Stop | None = None,
    ) -> Any:
        """Denoise an image or layer. The result has its shape and units.

        Parameters
        ----------
        variance
            Of each pixel's noise, up to a factor, in the image's shape or one that broadcasts to
            it. Left out, that of the `Image` or layer, if it has one.
        out
            An array of the same shape to write to, tile by tile: a Zarr array or memory map, say.
            Without it, a dask array gives a lazy dask array and anything else an array in memory.
        keep_dtype
            Give the input's type, rounded and clipped, in place of float32. Inputs that float32
            cannot hold (float64, 32- and 64-bit integers) otherwise give float64.
        strength
            From 0, the input, to 1, the whole result: a plain blend of the two.
        check
            The image's noise is first compared with the model's, and a changed gain, offset or
            noise level is adapted to. Noise of another kind raises `NoiseMismatch` with "stop",
            and gives a note with "warn". "off" compares nothing. In every case the strength of
            the noise is read at each place, in each plane.
        neighbours
            "auto" measures whether the planes of a stack are alike, and if so lets each borrow
            from those beside it. "off" denoises each plane alone. "T", "Z" or "Q" borrows along
            that axis, whatever the measurement says.
        spikes
            "remove" fills hot pixels and cosmic rays from their surroundings. "keep" leaves them.
        verdict
            End with a note on whether the result can be trusted, as `judge` gives it.

        Examples
        --------
        >>> clean = model.apply(stack, axes="TYX")  # doctest: +SKIP
        """
        options = RunOptions(
            device=device,
            keep_dtype=keep_dtype,
            strength=strength,
            check=check,
            neighbours=neighbours,
            spikes=spikes,
            verdict=verdict,
            tile=tile,
            progress=progress,
            stop=stop,
        )
        return self.plan_for(as_planes(image, axes, variance), options).result(out)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a `.gcbd` file, whole or not at all."""
        model_file.save(self, path, overwrite)


def load(path: str | PathLike[str]) -> Model:
    """Read a model written by `Model.save` or `gcbd fit`."""
    return model_file.read(path, Model)


def _kind_of_image(channels: int, samples: int) -> str:
    kind = "an image" if samples == 1 else f"a {samples}-colour image"
    return f"{kind} with {'1 channel' if channels == 1 else f'{channels} channels'}"


def _with_variance(match: Match[Model], planes: Planes, monitor: Monitor) -> Match[Model]:
    """The denoisers are told what the image's map of variance means."""
    model = match.model
    # The paper's network is told nothing of the noise.
    profiles = {
        c: d.profile for c, d in model.denoisers.items() if not d.profile.curves[0].is_assumed
    }
    meanings = map_meanings(profiles, planes, monitor)
    denoisers = {c: replace(d, map_meaning=meanings.get(c)) for c, d in model.denoisers.items()}
    note = NOT_BELIEVED if None in meanings.values() else ""
    return replace(match, model=replace(model, denoisers=denoisers), variance_note=note)
