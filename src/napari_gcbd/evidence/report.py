"""Whether a result can be trusted, found without a reference."""

import math
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.containers import is_layer
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.devices import choose_device
from napari_gcbd.errors import GCBDError
from napari_gcbd.evidence import maps, origin, verdict
from napari_gcbd.evidence.channel import STEPS, ChannelReport, check_channel
from napari_gcbd.evidence.check import Check, Outcome
from napari_gcbd.evidence.figures import Figure
from napari_gcbd.evidence.options import FWHM, ReportOptions
from napari_gcbd.evidence.residual_check import ResidualCheck
from napari_gcbd.evidence.subject import Subject
from napari_gcbd.fallback import falls_back
from napari_gcbd.model.model import Model
from napari_gcbd.model.plan import Plan
from napari_gcbd.options import RunOptions
from napari_gcbd.progress import Monitor, Progress, Stop
from napari_gcbd.version import __version__


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What `report` found. Printed, it is the verdict."""

    name: str
    model: Model
    subject: Subject
    options: ReportOptions
    by_channel: dict[Channel, ChannelReport]

    def __repr__(self) -> str:
        return f"<GCBD report. {self.verdict}>"

    def __str__(self) -> str:
        return self.verdict

    @property
    def channels(self) -> list[ChannelReport]:
        """One for each channel that the model denoises."""
        return list(self.by_channel.values())

    @cached_property
    def checks(self) -> dict[str, Check]:
        """By their questions."""
        fit = self.subject.fit
        return ({fit.question: fit} if fit else {}) | {
            verdict.labelled(channel, check.question): check
            for channel in self.channels
            for check in channel.checks
        }

    @cached_property
    def figures(self) -> dict[str, list[Figure]]:
        """By the same questions. They take a moment, which the verdict alone does not need."""
        return {title: check.figures() for title, check in self.checks.items()}

    @property
    def outcome(self) -> Outcome:
        """That of the worst check."""
        return max(check.outcome for check in self.checks.values())

    @property
    def passed(self) -> bool:
        return self.outcome == Outcome.PASSED

    @property
    def headline(self) -> str:
        return verdict.HEADLINES[self.outcome]

    @property
    def reasons(self) -> str:
        found = verdict.reasons(self.subject.fit, self.channels, self.outcome)
        match = self.subject.match
        return f"{found} {origin.of_variance(match)}" if match.variance_note else found

    @property
    def verdict(self) -> str:
        return f"{self.headline} {self.reasons}"

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return verdict.methods(self.model, self.subject, self.channels)

    @property
    def settings(self) -> dict[str, str]:
        model, planes, borrowing = self.model, self.subject.planes, self.subject.borrowing
        stored = planes.stored
        variance = origin.of_variance(self.subject.match)
        tested = max(channel.pixels for channel in self.channels)
        share = tested * planes.channels * planes.samples / math.prod(planes.shape)
        sample = f"{tested:,} pixels of each channel ({100 * share:.2g}%)"
        return {
            "Image": f"{self.name}: shape {stored.shape}, axes {stored.axes}, {stored.dtype}",
            **({"Mosaic": "Its sites are channels, row by row"} if stored.is_mosaic else {}),
            "Tested on": sample if share < 1 else "The whole image",
            "Model": f"{model.fingerprint}: preset {model.preset}, seed {model.seed}",
            "Noise model": origin.of_noise(model),
            "Denoiser": origin.of_denoiser(model),
            **({"Variance": variance} if variance else {}),
            "Fit to the image": (self.subject.fit or self.subject.match).sentence,
            **({"Neighbours": borrowing.sentence} if borrowing.sentence else {}),
            "Injected sources": f"Gaussian, FWHM {self.options.fwhm:g} pixels"
            + ", each in one plane only" * bool(borrowing.patterns),
            "Report": f"napari-gcbd {__version__}, seed {self.options.seed}",
        }

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one self-contained web page."""
        from napari_gcbd.evidence.page import write_page

        write_page([self], path, overwrite)

    def residual(self, **options: Any) -> Any:
        """The input less the result. Like the next two, it takes `out`, `progress` and `stop`."""
        return self._map("residual", **options)

    def excess(self, **options: Any) -> Any:
        """The residual's local strength. Above one, it is more than the noise would give."""
        return self._map("excess", **options)

    def standard_error(self, **options: Any) -> Any:
        """Of each pixel of the result, in the image's units. It costs five times `apply`."""
        return self._map("standard_error", **options)

    def plan(self, kind: maps.Kind, tile: int = TILE) -> Plan:
        """The tiles of one of those three maps."""
        ceilings = {
            channel: own.residual.ceilings
            for channel, own in self.by_channel.items()
            if isinstance(own.residual, ResidualCheck)
        }
        measure = maps.Measure(kind, self.subject.match.model.samplers, ceilings, self.options.seed)
        return self.subject.plan.computing(measure, tile)

    def _map(
        self,
        kind: maps.Kind,
        out: Any = None,
        progress: Progress | None = None,
        stop: Stop | None = None,
    ) -> Any:
        return self.plan(kind).array(out, Monitor("map", progress, stop))


def report(
    model: Model,
    image: Any,
    axes: str | None = None,
    *,
    variance: Any = None,
    fwhm: float = FWHM,
    offset: float = 0.0,
    name: str | None = None,
    adapt: bool = True,
    neighbours: str = "auto",
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Report:
    """Test what a model does to a noisy image, with no reference.

    Compares the model's noise with the image's, looks for scene in what is removed, injects point
    sources, and estimates the gain. A large image is tested on a sample of each channel.

    Parameters
    ----------
    image
        The noisy array or napari layer, not its result.
    variance
        As it was for `apply`.
    fwhm
        The width of the injected sources in pixels: that of your stars or spots.
    offset
        The level of no light, which the read noise is worked out from.
    name
        For the page's title. Left out, the layer's.
    adapt
        Compare the model with the image and adapt it, as `apply` does unless `check` is "off".
    neighbours
        As it was for `apply`.

    Examples
    --------
    >>> found = gcbd.report(model, image, fwhm=2.5)  # doctest: +SKIP
    >>> print(found)  # doctest: +SKIP
    >>> found.save("report.html")  # doctest: +SKIP
    """
    if not isinstance(model, Model):
        raise GCBDError("report takes a model first, as from gcbd.fit or gcbd.load, then an image.")
    choose_device(device)
    options, planes = ReportOptions(fwhm, offset, seed), model.planes_of(image, axes, variance)
    announce([planes], Monitor("report", progress, stop), fitting=False)
    planning = RunOptions(
        device=device,
        check="warn" if adapt else "off",
        neighbours=neighbours,
        progress=lambda _: None,  # the report says it all
        stop=stop,
    )
    name = name or (image.name if is_layer(image) else "image")
    plan = model.plan_for(planes, planning)
    return report_on(model, plan, name, options, device=device, progress=progress, stop=stop)


@falls_back("report")
def report_on(
    model: Model,
    plan: Plan,
    name: str,
    options: ReportOptions,
    *,
    device: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Report:
    """With the decisions of a plan of the model's, which are not made again."""
    subject, found, match = Subject(plan), {}, plan.match
    monitor = Monitor("report", progress, stop, total=(1 + STEPS) * len(match.model.denoisers))
    for channel in match.model.denoisers:
        trials = subject.trials(channel, choose_device(device), monitor)
        monitor.advance()
        found[channel] = check_channel(_label(channel, match.model), trials, options, monitor)
    if not any(channel.pixels for channel in found.values()):
        raise GCBDError(NO_VALID_PIXEL)
    return Report(name, model, subject, options, found)


def _label(channel: Channel, model: Model) -> str:
    parts = [f"channel {channel.index}"] * (model.channels > 1)
    parts += [f"sample {channel.samples[0]}"] * (len(channel.samples) == 1 < model.samples)
    return ", ".join(parts).capitalize()
