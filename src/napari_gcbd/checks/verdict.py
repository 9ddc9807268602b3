"""The four questions that are asked of a result, and the verdict in words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.mosaic import SITES
from napari_gcbd.arrays.planes import Planes, as_planes
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.checks import added, moved, removed
from napari_gcbd.checks.areas import REFIT, Areas
from napari_gcbd.checks.excerpts import Excerpt, excerpts_by_channel
from napari_gcbd.checks.findings import Finding, Outcome, combined, rounded
from napari_gcbd.checks.halves import Halves, halves_of, measured_improvement
from napari_gcbd.checks.places import Ruler
from napari_gcbd.checks.reading import Sample, read_noise
from napari_gcbd.checks.spots import Spot, changed_spots, find_spots, grouped
from napari_gcbd.checks.trial import Trial
from napari_gcbd.errors import GCBDError
from napari_gcbd.presets import Grain
from napari_gcbd.progress import Monitor, Stop

ADDED = "Was anything added?"
REMOVED = "Was anything removed?"
MOVED = "Was anything moved, or changed in time?"
NOISE_LEFT = "Is noise left?"
HEADLINES = {
    Outcome.PASSED: "Checks passed.",
    Outcome.UNTESTED: "Not fully checked.",
    Outcome.DOUBTFUL: "Take care.",
    Outcome.FAILED: "Do not measure on this result.",
}
_FEWEST_PIXELS = 64**2  # a tenth of them is 20×20, the least that an error can be estimated on
_HARMFUL = -1.0  # dB: past the estimate's usual error
_RESOLVED = 20  # dB: past this, the estimate is mostly its own margin
_GUESSING = 0.2  # the reader's uncertainty, from which the denoiser does not trust it either
_UNREMOVED = 0.15  # of the noise. A denoiser that is told it rightly leaves under 0.1
_MOST_REASONS = 3
_BLANK = "The image is blank, so nothing is tested."


class Making(NamedTuple):
    """What is known of how a result was made. Of another method's, that is nothing."""

    strength: float = 1.0
    fwhm: float | None = None
    borrows: bool = True  # planes may have been denoised with their neighbours
    grains: Mapping[Channel, Grain] = {}  # as the user chose them
    trial: Callable[[Channel, Box], Trial | None] = lambda *_: None  # to denoise a box again


@dataclass(frozen=True, repr=False)
class ChannelVerdict:
    excerpts: Sequence[Excerpt]
    findings: dict[str, Finding]  # by question
    areas: Areas | None = None
    spots: Sequence[Spot] = ()
    improvement_db: float | None = None
    at_least: bool = False  # the improvement may be much larger
    halves: Sequence[Halves] = ()  # on which that was measured, if any
    label: str = ""  # empty where the image has one channel

    def labelled(self, sentence: str) -> str:
        return f"{self.label}: {sentence}" if self.label else sentence


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `judge` found. Printed, it is one line."""

    by_channel: Mapping[Channel, ChannelVerdict]

    def __repr__(self) -> str:
        return f"<GCBD {type(self).__name__.lower()}. {self}>"

    def __str__(self) -> str:
        return self.in_words()

    def in_words(self, ruler: Ruler | None = None) -> str:
        """The line, with its places in the ruler's units."""
        return f"{self.headline} {self.reasons(ruler)}".strip()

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
        return sorted({own.sentence: own for own in found}.values(), key=lambda own: -own.outcome)

    @property
    def checks(self) -> dict[str, Finding]:
        """By their questions."""
        channels = self.by_channel.values()
        return {c.labelled(asked): own for c in channels for asked, own in c.findings.items()}

    @property
    def outcome(self) -> Outcome:
        outcomes = (own.outcome for own in self.checks.values() if own.outcome != Outcome.NOTE)
        return max(outcomes, default=Outcome.UNTESTED)

    @property
    def passed(self) -> bool:
        return self.outcome == Outcome.PASSED

    def reasons(self, ruler: Ruler | None = None) -> str:
        """What follows the headline: the worst findings, or the improvement where all is well."""
        if self.passed:
            known = [own for own in self.by_channel.values() if own.improvement_db is not None]
            return _improvement(known) if known else ""
        faults = [finding.in_words(ruler) for finding in self.findings] or [_BLANK]
        if (more := len(faults) - _MOST_REASONS) > 0:
            faults[_MOST_REASONS:] = [f"The report lists {more} more."]
        return " ".join(faults)


def judge(noisy: Any, result: Any, axes: str | None = None, *, stop: Stop | None = None) -> Verdict:
    """Test a denoised image against its input, with no reference. Any method may have made it.

    It reads the input's noise, and asks whether anything was added, removed or moved, and whether
    noise is left. A large image is tested on a sample. `denoise` and `apply` end with this.

    Examples
    --------
    >>> print(gcbd.judge(image, scipy.ndimage.median_filter(image, 5)))  # doctest: +SKIP
    """
    image, made = as_planes(noisy, axes).stored, Planes(result)
    if made.shape != image.shape:
        raise GCBDError(
            f"The result has shape {made.shape}, and the noisy image {image.shape}. Give the noisy "
            "image first, and then what was made from it."
        )
    return verdict_on(image, made.given, Making(), Monitor("report", stop=stop))


def verdict_on(
    image: Planes, read_result: Callable[[Box], NDArray], making: Making, monitor: Monitor
) -> Verdict:
    found, judged = dict(excerpts_by_channel(image, read_result, monitor)), {}
    for channel, excerpts in found.items():
        index, site = divmod(channel.index, SITES if image.is_mosaic else 1)
        parts = {
            f"channel {index}": image.channels > 1,
            f"colour site {site}": image.is_mosaic,
            f"sample {channel.samples[0]}": sum(own.index == channel.index for own in found) > 1,
        }
        label = ", ".join(words for words, applies in parts.items() if applies).capitalize()
        judged[channel] = replace(_judged(channel, excerpts, making, monitor), label=label)
    return Verdict(judged)


def _judged(
    channel: Channel, excerpts: list[Excerpt], making: Making, monitor: Monitor
) -> ChannelVerdict:
    def only(question: str, finding: Finding) -> ChannelVerdict:
        return ChannelVerdict(excerpts, {question: finding})

    if lost := next(filter(None, map(removed.lost_pixels, excerpts)), None):
        return only(REMOVED, lost)
    samples = read_noise(excerpts, making.grains.get(channel, "auto"), monitor)
    if not samples and min(excerpts[0].noisy.shape[2:]) > 8:
        return only(NOISE_LEFT, Finding(Outcome.NOTE, _BLANK))
    if sum(sample.good.sum() for sample in samples) < _FEWEST_PIXELS:
        small = "The image is too small to test: compare the result with the input by eye."
        return only(NOISE_LEFT, Finding(Outcome.UNTESTED, small))
    spots = [spot for sample in samples for spot in find_spots(sample, making.fwhm)]
    areas = Areas(samples, spots)
    # What little was removed from an unchanged image follows the specimen, and harms nothing.
    changed = [] if areas.is_unchanged else samples
    if noisier := next(filter(None, map(added.added_noise, changed)), None):
        return only(ADDED, noisier)
    additions, losses, motions = [], [], []
    if changed:
        # A grain would plainly lie over spots.
        losses += [None if grouped(spots) else removed.lost_grain(samples)]
        losses += [areas.detail_lost(making.strength), *changed_spots(spots)]
    for own in changed:
        monitor.check()
        additions += [added.added_objects(own)]
        losses += [removed.lost_wave(own), removed.lost_line(own), removed.lost_contrast(own)]
        motions += moved.motions(own, making.borrows)
    in_time = ", and no change between planes is flattened" * (len(samples[0].good) > 1)
    findings = {
        ADDED: combined(additions, "The input bears out the result's spots and lines."),
        REMOVED: combined(losses, "No area, spot, line or pattern has lost detail."),
        MOVED: combined(motions, f"Nothing is shifted{in_time}."),
    }
    # Noise that is left looks like faint objects, and an object from nowhere like noise.
    left = None if findings[ADDED].outcome == Outcome.FAILED else areas.noise_left()
    if left and findings[ADDED].outcome > Outcome.PASSED:
        findings[ADDED] = Finding(Outcome.NOTE, "This cannot be told, since noise is left.")
    if left and making.strength < 1:
        left = Finding(Outcome.NOTE, f"Noise is left, as a strength of {making.strength:g} asks.")
    halves = halves_of(retried(samples), partial(making.trial, channel))
    judged = ChannelVerdict(excerpts, findings, areas, spots, halves=halves)
    doubt = _doubt(areas, making.strength, bool(halves))
    if halves:
        decibels, at_least = measured_improvement(halves)
        judged = replace(judged, improvement_db=decibels, at_least=at_least)
    elif not doubt and all(own.outcome <= Outcome.PASSED for own in findings.values()):
        # The estimate takes what was removed to be noise.
        decibels = areas.improvement_db
        judged = replace(judged, improvement_db=decibels, at_least=decibels > _RESOLVED)
    findings[NOISE_LEFT] = left or doubt or _how_much_lower(judged, bool(changed))
    # A fault that has no place of its own is in all that was tested.
    whole = samples[0].excerpt.place(*(slice(0, n) for n in samples[0].good.shape[1:]))
    for question, found in findings.items():
        if found.outcome > Outcome.UNTESTED and not found.place:
            findings[question] = replace(found, place=whole)
    return judged


def retried(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Those worth denoising again. One wide plane of a stack would need all its neighbours."""
    return [own for own in samples if own.excerpt.axis is not None] or samples


def _doubt(areas: Areas, strength: float, has_halves: bool) -> Finding | None:
    if areas.samples[0].profile.basis == "doubt":
        grain = "The image has a grain that may be specimen or noise: if an empty field has it too"
        return Finding(
            Outcome.UNTESTED, f'{grain}, set grain to "noise".', None, {"grain": "noise"}
        )
    if areas.uncertainty > _GUESSING and not has_halves:
        untold = "The noise cannot be told from the detail: combine two exposures, to measure it."
        return Finding(Outcome.UNTESTED, untold)
    if areas.unremoved > _UNREMOVED + 1 - strength and not areas.is_unchanged:
        return Finding(Outcome.UNTESTED, f"Noise may be left where there is no detail: {REFIT}.")
    return None


def _how_much_lower(channel: ChannelVerdict, was_changed: bool) -> Finding:
    if channel.improvement_db is None:
        return Finding(Outcome.PASSED, "A plain blur would not remove more.")
    if channel.improvement_db < _HARMFUL and was_changed:
        return Finding(Outcome.FAILED, "Errors are larger than in the input: use the input.")
    return Finding(Outcome.PASSED, _improvement([channel]))


def _improvement(channels: Sequence[ChannelVerdict]) -> str:
    factors = [max(1, 10 ** ((own.improvement_db or 0) / 20)) for own in channels]
    if (high := rounded(max(factors))) == "1":
        return "The result is nearly the input."
    times = " to ".join(dict.fromkeys((rounded(min(factors)), high))) + " times lower"
    times += ", by channel" * (" to " in times) + ", or more" * any(c.at_least for c in channels)
    if all(own.halves for own in channels):
        return f"Noise is {times}, as measured on {channels[0].halves[0].origin}."
    return f"Noise is about {times}."
