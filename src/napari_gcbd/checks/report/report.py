"""The verdict on what a model does to an image, with its evidence."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from os import PathLike
from typing import Any

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.containers import is_layer
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.checks.findings import rounded
from napari_gcbd.checks.report import maps, origin
from napari_gcbd.checks.report.channel import ADDED_SPOTS, ChannelReport, report_on
from napari_gcbd.checks.report.evidence import figures_for
from napari_gcbd.checks.report.figures import Figure
from napari_gcbd.checks.verdict import Verdict
from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.fallback import falls_back
from napari_gcbd.model.model import Model
from napari_gcbd.model.plan import Plan
from napari_gcbd.options import RunOptions, Spikes
from napari_gcbd.progress import Monitor, Progress, Stop, Update
from napari_gcbd.version import __version__


@dataclass(frozen=True, repr=False, eq=False)
class Report(Verdict):
    """What `report` found. Printed, it is the verdict."""

    by_channel: Mapping[Channel, ChannelReport]
    name: str
    model: Model
    of_result: Plan

    @property
    def verdict(self) -> str:
        return str(self)

    @property
    def channels(self) -> list[ChannelReport]:
        return list(self.by_channel.values())

    @cached_property
    def figures(self) -> dict[str, list[Figure]]:
        """By the questions of `checks`. They take a moment, which the verdict does not need."""
        shown = {}
        for own in self.channels:
            of_spots = own.injected.figures() if own.injected else []
            for asked in own.findings:
                found = of_spots if asked == ADDED_SPOTS else figures_for(own, asked)
                shown[own.labelled(asked)] = list(found)
        return shown

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        sentences = [f"The checks without a reference gave: “{self}”"] + [
            own.labelled(
                f"For {added.number} injected Gaussian spots (FWHM {added.fwhm:g} pixels), the "
                f"mean flux bias was {added.in_percent(7)} at a signal-to-noise ratio of 7 and "
                f"{added.in_percent(30)} at 30."
            )
            for own in self.channels
            if (added := own.injected)
        ]
        return origin.methods(self.model, self.of_result, sentences)

    @property
    def settings(self) -> dict[str, str]:
        model, plan, image = self.model, self.of_result, self.of_result.planes
        tested = sum(own.noisy.size for channel in self.channels for own in channel.excerpts)
        share = tested / math.prod(image.shape)
        cameras = (
            own.labelled(
                f"A gain of {rounded(found.gain)} for each photon"
                + (f"; a read noise of {rounded(noise)}" if (noise := found.read_noise) else "")
                + f", if {found.offset:g} is no light." * bool(noise)
            )
            for own in self.channels
            if (found := own.detector)
        )
        settings = {
            "Image": f"{self.name}: shape {image.shape}, axes {image.axes}, {image.dtype}",
            "Tested on": f"{100 * share:.2g}% of the pixels" if share < 1 else "The whole image",
            "Camera": " ".join(cameras),
            "Model": f"{model.fingerprint}: preset {model.preset}, seed {model.seed}",
            "Model and image": "" if plan.match.outcome == "same" else plan.match.sentence,
            "Noise model": origin.of_noise(model),
            "Denoiser": origin.of_denoiser(model),
            "Variance": origin.of_variance(plan.match),
            "Neighbours": plan.borrowing.sentence,
            "Report": f"napari-gcbd {__version__}, seed {plan.options.seed}",
        }
        return {name: value for name, value in settings.items() if value}

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one self-contained web page."""
        from napari_gcbd.checks.report.page import write_page

        write_page([self], path, overwrite)

    def residual(self, **options: Any) -> Any:
        """The input less the result. Like the next two, it takes `out`, `progress` and `stop`."""
        return self._map("residual", **options)

    def excess(self, **options: Any) -> Any:
        """The result's error over a plain blur's. Above one, it is clearly larger."""
        return self._map("excess", **options)

    def standard_error(self, **options: Any) -> Any:
        """Of each pixel of the result, in the image's units. It costs five times `apply`."""
        return self._map("standard_error", **options)

    def plan(self, kind: maps.Kind, tile: int = TILE, stop: Stop | None = None) -> Plan:
        """The tiles of one of those three maps."""
        blurs = {key: own.areas.best_blur for key, own in self.by_channel.items() if own.areas}
        plan = self.of_result
        measure = maps.Measure(kind, plan.match.model.samplers, blurs, plan.options.seed)
        return plan.computing(measure, tile, stop)

    def _map(
        self, kind: maps.Kind, out: Any = None, progress: Progress | None = None, stop: Any = None
    ) -> Any:
        return self.plan(kind, stop=stop).array(out, Monitor("map", progress, stop))


@falls_back("report")
def report(
    model: Model,
    image: Any,
    axes: str | None = None,
    *,
    variance: Any = None,
    fwhm: float | None = None,
    offset: float = 0.0,
    name: str | None = None,
    adapt: bool = True,
    neighbours: str = "auto",
    spikes: Spikes = "remove",
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Report:
    """Test what a model does to a noisy image, with no reference.

    It gives the verdict that `apply` ends with, and the evidence for it. It also adds spots of a
    known flux to the image, and denoises it again. A large image is tested on a sample.

    Parameters
    ----------
    image
        The noisy array or napari layer, not its result.
    variance
        As it was for `apply`.
    fwhm
        The width of your spots or stars, in pixels. Left out, it is measured on them.
    offset
        The level of no light, which the read noise is worked out from.
    name
        For the page's title. Left out, the layer's.
    adapt
        Compare the model with the image and adapt it, as `apply` does unless `check` is "off".
    neighbours, spikes
        As they were for `apply`.

    Examples
    --------
    >>> found = gcbd.report(model, image, fwhm=2.5)  # doctest: +SKIP
    >>> print(found)  # doctest: +SKIP
    >>> found.save("report.html")  # doctest: +SKIP
    """
    if not isinstance(model, Model):
        raise GCBDError("report takes a model first, as from gcbd.fit or gcbd.load, then an image.")
    if not isinstance(offset, Real) or not math.isfinite(offset):
        raise GCBDError(f"offset is the level of no light: give a number, not {offset!r}.")
    monitor, plan = Monitor("report", progress, stop), None

    def once_planned(update: Update) -> None:
        """The report says what was decided, but not that a GPU has failed."""
        if plan and update.note:
            monitor.note(update.note)

    options = RunOptions(
        seed=seed,
        device=device,
        check="warn" if adapt else "off",
        neighbours=neighbours,
        spikes=spikes,
        fwhm=fwhm,
        progress=once_planned,
        stop=stop,
    )
    planes = model.planes_of(image, axes, variance)
    announce([planes], monitor, fitting=False)
    plan = model.plan_for(planes, options)
    if not (verdicts := plan.verdict().by_channel):
        raise GCBDError(NO_VALID_PIXEL)
    monitor.total, found = len(verdicts), {}
    for channel, verdict in verdicts.items():
        trial_at, sampler = partial(plan.trial, channel), plan.match.model.samplers.get(channel)
        found[channel] = report_on(verdict, trial_at, sampler, options, offset, monitor)
        monitor.advance()
    return Report(found, name or (image.name if is_layer(image) else "image"), model, plan)
