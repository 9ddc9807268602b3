"""What the check found, in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.errors import listed
from napari_gcbd.model.matching.adaptation import Adaptation
from napari_gcbd.model.matching.comparison import Finding

APPLIED_ANYWAY = "The model is applied anyway, and may leave noise or erase detail."
NOT_LEARNED = "noise where the model was fitted on a blank channel, and so would remove none"
_PLAIN = {
    "same": "The image's noise matches the model's.",
    "busy": "The image is too busy to tell whether its noise is the model's, which is applied as "
    "it was fitted.",
    "small": "The image is too small, or too blank, to tell whether its noise is the model's, "
    "which is applied as it was fitted.",
    "unchecked": "This model holds no measurement of its noise, so the image's is not checked.",
}


def of_findings(findings: Mapping[Channel, Finding]) -> str:
    """Channels with one finding share a sentence. A mismatch leaves the lesser ones out."""
    channels = defaultdict(list)
    stopped = any(finding.outcome == "different" for finding in findings.values())
    for channel, finding in findings.items():
        if finding.outcome == "different" if stopped else finding.outcome != "same":
            channels[_of_finding(finding)].append(channel)
    sentences = [
        sentence if len(some) == len(findings) else f"{_named(some, list(findings))}: {sentence}"
        for sentence, some in channels.items()
    ]
    return " ".join(sentences) or _PLAIN["same"]


def _named(channels: Sequence[Channel], every: Sequence[Channel]) -> str:
    if len({channel.index for channel in every}) < len(every):
        return "; ".join(map(str, channels)).capitalize()
    noun = "Channels" if len(channels) > 1 else "Channel"
    return f"{noun} {', '.join(str(channel.index) for channel in channels)}"


def _of_finding(finding: Finding) -> str:
    if finding.outcome == "different":
        return f"The image's noise is not the model's: it has {finding.difference}."
    if finding.outcome != "adapted":
        return _PLAIN[finding.outcome]
    changes = [_of_adaptation(adaptation) for adaptation in finding.adaptations]
    if len(set(changes)) > 1:
        changes = [f"in {c}, {words}" for c, words in zip("RGB", changes, strict=True) if words]
    return f"The model is adapted to the image: {'; '.join(dict.fromkeys(changes))}."


def _of_adaptation(adaptation: Adaptation) -> str:
    gain, offset, strength = adaptation.gain, adaptation.offset, adaptation.strength
    changes = {
        f"its gain is about {_rounded(gain):g} times the model's": gain != 1,
        f"its noise level is about {_rounded(strength):g} times the model's": strength != 1,
        f"its offset has moved by about {_rounded(offset):+g}": offset != 0,
        "its noise is measured at brightnesses that the model has not seen": adaptation.extended,
    }
    return ", and ".join(words for words, applies in changes.items() if applies)


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")


def of_groups(groups: Sequence[tuple[list[int], list[int]]], names: Sequence[str]) -> str:
    """Each group holds the images that its model is fitted on, and those it is adapted to."""
    sentences = ["The images differ in their noise, so they are not pooled."]
    for fitted, adapted in groups:
        also = f", and adapted to {listed([names[i] for i in adapted])}" if adapted else ""
        sentences.append(f"A model is fitted on {listed([names[i] for i in fitted])}{also}.")
    return " ".join(sentences)
