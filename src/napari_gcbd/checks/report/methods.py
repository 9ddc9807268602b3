"""A paragraph for a paper's methods."""

from collections.abc import Iterator, Sequence

from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.report import origin
from napari_gcbd.checks.report.channel import CHANGES, DETECTION, EXTENDED, ChannelReport
from napari_gcbd.checks.verdict import BETTER, OBJECTS
from napari_gcbd.model.model import Model
from napari_gcbd.model.plan import Plan
from napari_gcbd.version import __version__

CITATION = (
    "Chen J, Chen J, Chao H, Yang M. Image Blind Denoising With Generative Adversarial Network "
    "Based Noise Modeling. CVPR 2018, 3155–3164. doi:10.1109/CVPR.2018.00333"
)


def methods(model: Model, plan: Plan, channels: Sequence[ChannelReport]) -> str:
    sentences = [
        f"Images were denoised with napari-gcbd {__version__} (preset {model.preset}, seed "
        f"{model.seed}, model {model.fingerprint}), which builds on GCBD (Chen et al., 2018): "
        "the noise is modelled from the noisy images themselves, and removed by a network that "
        "learned from other, clean images. No reference image was used.",
        f"The noise model was {origin.of_noise(model)}.",
        f"The denoiser was {origin.of_denoiser(model)}.",
        origin.of_weights(model),
        origin.of_edits(model),
        origin.of_variance(plan.match),
    ]
    if borrowed := plan.borrowing.letter:
        sentences.append(f"Each plane was denoised with its neighbours along {borrowed}.")
    if plan.spikes.for_reading and plan.worker.removed:
        sentences.append("Hot pixels and cosmic rays were filled from the pixels round them.")
    if plan.match.outcome == "different":
        sentences.append(plan.match.sentence)
    sentences += [c.verdict.labelled(found) for c in channels if (found := " ".join(_findings(c)))]
    between = "pixels and between planes" if borrowed else "pixels"
    sentences.append(f"Errors in the denoised images are correlated between {between}.")
    return " ".join(filter(None, [*sentences, f"Reference: {CITATION}"]))


def _findings(channel: ChannelReport) -> Iterator[str]:
    for question, check in channel.checks.items():
        was_measured = question in (EXTENDED, CHANGES, DETECTION) and check.figures()
        passed = question in (OBJECTS, BETTER) and check.outcome == Outcome.PASSED
        if check.outcome > Outcome.UNTESTED or was_measured or passed:
            yield check.sentence
        if check is channel.sources and channel.sources:
            yield channel.sources.biases
