"""Whether a result can be trusted, found without a reference."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import Any

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.containers import is_layer
from napari_gcbd.arrays.notes import announce
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.checks import verdict as judge
from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.report import maps, origin
from napari_gcbd.checks.report.channel import STEPS, ChannelReport, check_channel
from napari_gcbd.checks.report.check import Check, Remark
from napari_gcbd.checks.report.figures import Figure
from napari_gcbd.checks.report.methods import methods
from napari_gcbd.checks.report.trial import Trial
from napari_gcbd.devices import choose_device
from napari_gcbd.errors import GCBDError
from napari_gcbd.fallback import falls_back
from napari_gcbd.model.model import Model
from napari_gcbd.model.plan import Plan
from napari_gcbd.options import RunOptions, Spikes
from napari_gcbd.progress import Monitor, Progress, Stop
from napari_gcbd.version import __version__

FIT = "Does this model fit this image?"


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What `report` found. Printed, it is the verdict."""

    name: str
    model: Model
    of_result: Plan
    by_channel: dict[Channel, ChannelReport]

    def __repr__(self) -> str:
        return f"<GCBD report. {self.verdict}>"

    def __str__(self) -> str:
        return self.verdict

    @property
    def channels(self) -> list[ChannelReport]:
        return list(self.by_channel.values())

    @cached_property
    def checks(self) -> dict[str, Check]:
        """By their questions."""
        checks = {
            channel.verdict.labelled(question): check
            for channel in self.channels
            for question, check in channel.checks.items()
        }
        match = self.of_result.match
        same = "Its noise is like that of the images that the model was fitted on."
        return checks | {
            FIT: Remark(Outcome.NOTE, same if match.outcome == "same" else match.sentence)
        }

    @cached_property
    def figures(self) -> dict[str, list[Figure]]:
        """By the same questions. They take a moment, which the verdict alone does not need."""
        return {title: check.figures() for title, check in self.checks.items()}

    @property
    def findings(self) -> list[Finding]:
        """As the verdict has them."""
        return judge.Verdict({key: own.verdict for key, own in self.by_channel.items()}).findings

    @property
    def outcome(self) -> Outcome:
        """That of the worst check."""
        return judge.worst(self.checks.values())

    @property
    def passed(self) -> bool:
        return self.outcome == Outcome.PASSED

    @property
    def headline(self) -> str:
        return judge.HEADLINES[self.outcome]

    @property
    def reasons(self) -> str:
        match, channels = self.of_result.match, self.channels
        if self.passed:
            verdict = judge.Verdict({key: own.verdict for key, own in self.by_channel.items()})
            sentences = [verdict.reasons(), _trusted_spots(channels)]
        else:
            sentences = [
                judge.reasons([(c.verdict, own) for c in channels for own in c.checks.values()])
            ]
        if match.outcome == "different":
            sentences.append(match.sentence)
        if match.variance_note:
            sentences.append(origin.of_variance(match))
        return " ".join(filter(None, sentences))

    @property
    def verdict(self) -> str:
        return f"{self.headline} {self.reasons}"

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return methods(self.model, self.of_result, self.channels)

    @property
    def settings(self) -> dict[str, str]:
        model, plan, image = self.model, self.of_result, self.of_result.planes
        tested = sum(
            own.noisy.size for channel in self.channels for own in channel.verdict.excerpts
        )
        share = tested / math.prod(image.shape)
        settings = {
            "Image": f"{self.name}: shape {image.shape}, axes {image.axes}, {image.dtype}",
            "Mosaic": "Its colour sites are tested apart, row by row" if image.is_mosaic else "",
            "Tested on": f"{100 * share:.2g}% of the pixels" if share < 1 else "The whole image",
            "Model": f"{model.fingerprint}: preset {model.preset}, seed {model.seed}",
            "Noise model": origin.of_noise(model),
            "Denoiser": origin.of_denoiser(model),
            "Variance": origin.of_variance(plan.match),
            "Neighbours": plan.borrowing.sentence,
            "Width of added spots": "; ".join(map(self._of_width, self.channels)),
            "Report": f"napari-gcbd {__version__}, seed {plan.options.seed}",
        }
        return {name: value for name, value in settings.items() if value}

    def _of_width(self, channel: ChannelReport) -> str:
        sources, how = channel.verdict.sources, "as the image has too few of its own to measure"
        if self.of_result.options.fwhm:
            how = "as asked"
        elif sources and sources.fwhm:
            how = f"as {len(sources.found)} of the image's own measure {sources.fwhm:.1f}"
        return channel.verdict.labelled(f"{channel.fwhm:g} pixels at half height, {how}")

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
        areas = {channel: own.verdict.areas for channel, own in self.by_channel.items()}
        blurs = {channel: own.best_blur for channel, own in areas.items() if own}
        plan = self.of_result
        measure = maps.Measure(kind, plan.match.model.samplers, blurs, plan.options.seed)
        return plan.computing(measure, tile, stop)

    def _map(
        self,
        kind: maps.Kind,
        out: Any = None,
        progress: Progress | None = None,
        stop: Stop | None = None,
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

    It gives the verdict of `judge`, then adds known objects to the image and denoises it again, and
    compares the model's noise with the image's.
    A large image is tested on a sample of each channel.

    Parameters
    ----------
    image
        The noisy array or napari layer, not its result.
    variance
        As it was for `apply`.
    fwhm
        The width of the injected sources in pixels: that of your stars or spots. Left out, it is
        measured on them.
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
    options = RunOptions(
        seed=seed,
        device=device,
        check="warn" if adapt else "off",
        neighbours=neighbours,
        spikes=spikes,
        fwhm=fwhm,
        progress=lambda _: None,  # the report says it all
        stop=stop,
    )
    planes, monitor = model.planes_of(image, axes, variance), Monitor("report", progress, stop)
    announce([planes], monitor, fitting=False)
    plan = model.plan_for(planes, options)
    if not (verdicts := plan.verdict().by_channel):
        raise GCBDError(NO_VALID_PIXEL)
    monitor.total, samplers, found = STEPS * len(verdicts), plan.match.model.samplers, {}
    tried = plan.computing(plan.worker.operation, options.tile, stop)
    for channel, verdict in verdicts.items():
        excerpts = verdict.excerpts if channel in samplers else []
        boxes = [part for excerpt in excerpts for part in tried.grid.parts(excerpt.place.box)]
        stretches = (tried.stretch_at(box, channel, choose_device(device)) for box in boxes)
        trials = [Trial(stretch, samplers[channel]) for stretch in stretches]
        found[channel] = check_channel(verdict, trials, options, offset, monitor)
    return Report(name or (image.name if is_layer(image) else "image"), model, plan, found)


def _trusted_spots(channels: list[ChannelReport]) -> str:
    checks = [channel.sources for channel in channels if channel.sources]
    if len(checks) < 2:
        return "".join(check.sentence for check in checks)
    snr = max(check.faintest_snr or 0 for check in checks)
    return f"In every channel, spots from S/N {snr} up are measured to within 10%."
