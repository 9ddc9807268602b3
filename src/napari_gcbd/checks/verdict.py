"""All the tests of a result, and the verdict in words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.mosaic import SITES
from napari_gcbd.arrays.planes import Planes, as_planes
from napari_gcbd.checks.areas import Areas, improvement_in_words
from napari_gcbd.checks.damage import added_noise, lost_pixels
from napari_gcbd.checks.excerpts import Excerpt, Result, excerpts_by_channel
from napari_gcbd.checks.findings import Finding, Outcome, combined, rounded
from napari_gcbd.checks.patterns import lost_grain, lost_line, lost_wave, shifted_rows
from napari_gcbd.checks.places import Ruler
from napari_gcbd.checks.reading import read_noise
from napari_gcbd.checks.sources import Sources, flattened_changes
from napari_gcbd.errors import GCBDError
from napari_gcbd.presets import Grain
from napari_gcbd.progress import Monitor, Stop

ONLY_NOISE = "Was only noise removed?"
ALL_NOISE = "Was the noise removed everywhere?"
OBJECTS = "Do my objects keep their brightness and shape?"
BETTER = "How much better is it?"
HEADLINES = {
    Outcome.PASSED: "Checks passed.",
    Outcome.UNTESTED: "Not fully checked.",
    Outcome.DOUBTFUL: "Take care.",
    Outcome.FAILED: "Do not measure on this result.",
}
_FEWEST_PIXELS = 64**2  # a tenth of them is 20×20, the least that an error can be estimated on
_HARMFUL = -1.0  # dB: past the estimate's usual error
_GUESSING = 0.2  # the reader's uncertainty, from which the denoiser does not trust it either
_MOST_REASONS = 3


@dataclass(frozen=True, repr=False)
class ChannelVerdict:
    label: str  # empty where the image has one channel
    excerpts: Sequence[Excerpt]
    findings: dict[str, Finding]  # by question
    areas: Areas | None = None  # these three are None where the image could not give them
    sources: Sources | None = None
    improvement_db: float | None = None

    def labelled(self, sentence: str) -> str:
        return f"{self.label}: {sentence}" if self.label else sentence


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `judge` found. Printed, it is one line."""

    by_channel: dict[Channel, ChannelVerdict]

    def __repr__(self) -> str:
        return f"<GCBD verdict. {self}>"

    def __str__(self) -> str:
        return self.in_words()

    def in_words(self, ruler: Ruler | None = None) -> str:
        """The line, with its places in the ruler's units."""
        line = f"{self.headline} {self.reasons()}"
        for finding in self.findings:
            line = line.replace(finding.sentence, finding.in_words(ruler))
        return line

    @property
    def headline(self) -> str:
        return HEADLINES[self.outcome]

    @property
    def findings(self) -> list[Finding]:
        """All that did not pass, the worst first. Each names its channel, if there are several."""
        found = (
            replace(finding, template=channel.labelled(finding.template))
            for channel in self.by_channel.values()
            for finding in channel.findings.values()
            if finding.outcome > Outcome.PASSED
        )
        return sorted(found, key=lambda finding: -finding.outcome)

    @property
    def checks(self) -> dict[str, Finding]:
        """By their questions."""
        return {
            channel.labelled(question): finding
            for channel in self.by_channel.values()
            for question, finding in channel.findings.items()
        }

    @property
    def outcome(self) -> Outcome:
        return worst(self.checks.values())

    @property
    def passed(self) -> bool:
        return self.outcome == Outcome.PASSED

    def reasons(self) -> str:
        """What follows the headline: the worst findings, or the improvement where all is well."""
        channels = list(self.by_channel.values())
        if not self.passed:
            return reasons([(c, finding) for c in channels for finding in c.findings.values()])
        sentences = {c.findings[BETTER].sentence for c in channels if BETTER in c.findings}
        if len(sentences) == 1:
            return sentences.pop()
        known = [c.improvement_db for c in channels if c.improvement_db is not None]
        if len(known) < len(channels) or min(known) < 0:
            return " ".join(c.labelled(c.findings[BETTER].sentence) for c in channels)
        low, high = (rounded(10 ** (decibels / 20)) for decibels in (min(known), max(known)))
        if low == high:
            return f"Noise is about {low} times lower."
        return f"Noise is about {low} to {high} times lower, depending on the channel."


def worst(findings: Iterable[Any]) -> Outcome:
    """Of anything with an `outcome`. With nothing but notes, nothing was tested."""
    outcomes = [finding.outcome for finding in findings if finding.outcome != Outcome.NOTE]
    return max(outcomes, default=Outcome.UNTESTED)


def reasons(findings: Sequence[tuple[ChannelVerdict, Any]]) -> str:
    """The worst first, and no more than a line holds."""
    outcome = worst(finding for _, finding in findings)
    least = min(outcome, Outcome.DOUBTFUL) if outcome > Outcome.UNTESTED else outcome
    ranked = sorted(findings, key=lambda pair: -pair[1].outcome)
    faults = [c.labelled(f.sentence) for c, f in ranked if f.outcome >= least]
    faults = list(dict.fromkeys(faults)) or ["The image is blank, so nothing is tested."]
    if (more := len(faults) - _MOST_REASONS) > 0:
        faults[_MOST_REASONS:] = [f"The report lists {more} more."]
    return " ".join(faults)


def judge(noisy: Any, result: Any, axes: str | None = None, *, stop: Stop | None = None) -> Verdict:
    """Test a denoised image against its input, with no reference. Any method may have made it.

    It reads the input's noise, and looks for detail that was removed, noise that was left, and
    objects that changed. A large image is tested on a sample. `denoise` and `apply` end with this.

    Examples
    --------
    >>> print(gcbd.judge(image, scipy.ndimage.median_filter(image, 5)))  # doctest: +SKIP
    """
    image = as_planes(noisy, axes).stored
    made = Planes(result)
    if made.shape != image.shape:
        raise GCBDError(
            f"The result has shape {made.shape}, and the noisy image {image.shape}. Give the noisy "
            "image first, and then what was made from it."
        )
    return verdict_on(image, Result(made.given), Monitor("report", stop=stop))


def verdict_on(
    image: Planes,
    result: Result,
    monitor: Monitor,
    strength: float = 1.0,
    fwhm: float | None = None,
    grains: Mapping[Channel, Grain] | None = None,
) -> Verdict:
    """`grains` has the noise read as the model read it."""
    found, judged = dict(excerpts_by_channel(image, result, monitor)), {}
    for channel, excerpts in found.items():
        label, grain = _label(channel, found, image), (grains or {}).get(channel, "auto")
        judged[channel] = _judged(label, excerpts, strength, fwhm, grain, monitor)
    return Verdict(judged)


def _label(channel: Channel, channels: Mapping[Channel, Any], image: Planes) -> str:
    index, site = divmod(channel.index, SITES if image.is_mosaic else 1)
    parts = []
    if image.channels > 1:
        parts.append(f"channel {index}")
    if image.is_mosaic:
        parts.append(f"colour site {site}")
    if sum(other.index == channel.index for other in channels) > 1:
        parts.append(f"sample {channel.samples[0]}")
    return ", ".join(parts).capitalize()


def _judged(
    label: str,
    excerpts: list[Excerpt],
    strength: float,
    fwhm: float | None,
    grain: Grain,
    monitor: Monitor,
) -> ChannelVerdict:
    if lost := lost_pixels(excerpts):
        return ChannelVerdict(label, excerpts, {ONLY_NOISE: lost})
    readings = read_noise(excerpts, grain, monitor)
    if not readings and min(excerpts[0].noisy.shape[2:]) > 8:
        blank = Finding(Outcome.NOTE, "It is blank, so nothing is tested.")
        return ChannelVerdict(label, excerpts, {BETTER: blank})
    if sum(reading.good.sum() for reading in readings) < _FEWEST_PIXELS:
        small = Finding(Outcome.UNTESTED, "The image is too small to test.")
        return ChannelVerdict(label, excerpts, {BETTER: small})
    if added := added_noise(readings):
        return ChannelVerdict(label, excerpts, {BETTER: added})
    sources = Sources.of(readings, fwhm)
    monitor.check()
    areas = Areas.of(readings, sources)
    monitor.check()
    removed, objects = [areas.detail_lost()], _objects(sources)
    if not areas.is_unchanged:
        removed += [lost_wave(readings), shifted_rows(readings)]
        if not sources.groups():  # which a grain would plainly lie over
            removed.append(lost_grain(readings))
        if not any(removed) and objects.outcome <= Outcome.PASSED:  # any other loss leaves lines
            removed.append(lost_line(readings))
    # The estimate takes what was removed to be mostly noise.
    improvement = None if any(removed) or objects.outcome > Outcome.PASSED else areas.improvement_db
    findings = {
        ONLY_NOISE: combined(removed, "No large area, regular pattern or line has lost detail."),
        ALL_NOISE: _all_noise(areas, strength),
        OBJECTS: objects,
        BETTER: _better(areas, improvement),
    }
    return ChannelVerdict(label, excerpts, findings, areas, sources, improvement)


def _all_noise(areas: Areas, strength: float) -> Finding:
    left = areas.noise_left()
    if left and strength < 1:
        return Finding(Outcome.NOTE, f"Noise is left, as a strength of {strength:g} asks.")
    if left and areas.is_unchanged:
        return replace(left, template=f"The result is nearly the input. {left.template}")
    if not left and not areas.is_unchanged and areas.uncertainty > _GUESSING:
        return Finding(Outcome.UNTESTED, "This image's noise cannot be told from its detail.")
    return combined([left], "A plain blur would not remove clearly more.")


def _objects(sources: Sources) -> Finding:
    faults = [*sources.faults(), flattened_changes(sources)]
    if not any(faults) and not sources.groups():
        return Finding(Outcome.NOTE, "The image has too few isolated spots or stars to measure.")
    return combined(
        faults, f"The {len(sources.found)} isolated spots or stars measure as they do in the input."
    )


def _better(areas: Areas, improvement_db: float | None) -> Finding:
    if areas.is_unchanged:
        return Finding(Outcome.PASSED, "The result is nearly the input.")
    if improvement_db is None:
        return Finding(Outcome.NOTE, "How much lower the noise is cannot be told from this image.")
    outcome = Outcome.FAILED if improvement_db < _HARMFUL else Outcome.PASSED
    return Finding(outcome, improvement_in_words(improvement_db))
