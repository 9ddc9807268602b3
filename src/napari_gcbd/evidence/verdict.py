"""The report in words: the verdict's line, and a paragraph for a paper's methods."""

from collections.abc import Sequence

from napari_gcbd.evidence import origin
from napari_gcbd.evidence.channel import ChannelReport
from napari_gcbd.evidence.check import Check, Outcome
from napari_gcbd.evidence.figures import rounded
from napari_gcbd.evidence.residual_check import ResidualCheck
from napari_gcbd.evidence.source_check import SourceCheck
from napari_gcbd.evidence.subject import Subject
from napari_gcbd.model.model import Model
from napari_gcbd.version import __version__

HEADLINES = {
    Outcome.PASSED: "Checks passed.",
    Outcome.UNTESTED: "Not fully checked.",
    Outcome.DOUBTFUL: "Take care.",
    Outcome.FAILED: "Do not measure on this result.",
}
CAVEAT = (
    "Errors in the result are no longer independent from pixel to pixel, so its background's "
    "scatter understates them. Take error bars and the significance of detections from the input."
)
_MOST_REASONS = 3


def reasons(fit: Check | None, channels: Sequence[ChannelReport], outcome: Outcome) -> str:
    """What follows the headline: the worst findings, or the figures where all is well."""
    if outcome == Outcome.PASSED:
        return _figures(channels)
    worst = [fit.sentence] if fit and fit.outcome == outcome else []
    worst += [
        labelled(channel, check.sentence)
        for channel in channels
        for check in channel.checks
        if check.outcome == outcome
    ]
    more = len(worst) - _MOST_REASONS
    return " ".join(worst[:_MOST_REASONS]) + f" The report lists {more} more." * (more > 0)


def labelled(channel: ChannelReport, sentence: str) -> str:
    return f"{channel.label}: {sentence}" if channel.label else sentence


def _figures(channels: Sequence[ChannelReport]) -> str:
    if len(channels) == 1:
        return f"{channels[0].gain.sentence} {channels[0].sources.sentence}"
    gains = sorted({round(channel.gain_db or 0) for channel in channels})
    span = f"{gains[0]} to {gains[-1]}" if len(gains) > 1 else gains[0]
    snr = max(channel.faintest_snr or 0 for channel in channels)
    return (
        f"The gain is about {span} dB. In every channel, point sources keep their flux to 10% "
        f"from S/N {snr} up."
    )


def methods(model: Model, subject: Subject, channels: Sequence[ChannelReport]) -> str:
    fit, borrowed = subject.fit, subject.borrowing.letter
    sentences = [
        f"Images were denoised with napari-gcbd {__version__} (preset {model.preset}, seed "
        f"{model.seed}, model {model.fingerprint}), which follows GCBD (Chen et al., CVPR 2018): "
        "the noise is modelled from the noisy images themselves, and removed by a network that "
        "learned from other, clean images. No reference image was used.",
        f"The noise model was {origin.of_noise(model)}.",
        f"The denoiser was {origin.of_denoiser(model)}.",
    ]
    if variance := origin.of_variance(subject.match):
        sentences.append(variance)
    if borrowed:
        sentences.append(f"Each plane was denoised with up to six neighbours along {borrowed}.")
    if fit and fit.outcome == Outcome.FAILED:
        sentences.append(fit.sentence)
    sentences += [labelled(c, found) for c in channels if (found := " ".join(_findings(c)))]
    between = "pixels and between planes" if borrowed else "pixels"
    sentences.append(f"Errors in the denoised images are correlated between {between}.")
    return " ".join(sentences)


def _findings(channel: ChannelReport) -> list[str]:
    found = [c.sentence for c in channel.checks if c.outcome > Outcome.UNTESTED]
    residual, sources = channel.residual, channel.sources
    if isinstance(residual, ResidualCheck) and residual.outcome == Outcome.PASSED:
        found.append(
            f"The residual exceeded the modelled noise on {residual.flagged_share:.1%} of the "
            "tested area."
        )
    if channel.gain.outcome == Outcome.PASSED:
        found.append(f"The estimated gain in PSNR was {channel.gain_db:.0f} dB.")
    if isinstance(sources, SourceCheck) and sources.faintest_flux is not None:
        found.append(
            f"Of {sources.count} injected Gaussian sources (FWHM {sources.fwhm:g} pixels), those "
            f"with a signal-to-noise ratio of {sources.faintest_snr} or more (a flux of about "
            f"{rounded(sources.faintest_flux)}) had a mean flux bias below 10%."
        )
    return found
