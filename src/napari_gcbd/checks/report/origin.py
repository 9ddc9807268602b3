"""What a model was really made from, in words. Either stage of training may have been discarded."""

from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.learning.network.base import shipped_name
from napari_gcbd.learning.network.unet import UNet
from napari_gcbd.model.fitted import Match
from napari_gcbd.model.model import Model
from napari_gcbd.model.plan import Plan
from napari_gcbd.noise.sampler import BareBlocks
from napari_gcbd.stages.blocks import EDITED
from napari_gcbd.stages.noise import by_channel
from napari_gcbd.version import __version__


def of_noise(model: Model) -> str:
    words = {}
    for channel, sampler in model.samplers.items():
        words[channel] = sampler.description
        # A file keeps the paper's GAN as blocks drawn from it, and does not say so.
        if isinstance(sampler, BareBlocks) and not _has_base(model.denoisers[channel]):
            words[channel] += ", either extracted or drawn by the paper's GAN"
    return by_channel(words)


def of_denoiser(model: Model) -> str:
    return by_channel({channel: _training(own) for channel, own in model.denoisers.items()})


def of_variance(match: Match) -> str:
    """Empty where the image has no map of variance, or the model can use none."""
    used = {c: own.map_meaning is not None for c, own in match.model.denoisers.items()}
    if not any(used.values()) and not match.variance_note:
        return ""
    unused = "not used, as it does not agree with the noise" if match.variance_note else "not used"
    words = {channel: "used" if own else unused for channel, own in used.items()}
    return f"The image's map of variance was {by_channel(words)}."


def methods(model: Model, plan: Plan, findings: list[str]) -> str:
    """A paragraph for a paper."""
    networks = (own.network for own in model.denoisers.values())
    weights, along = dict.fromkeys(filter(None, map(shipped_name, networks))), plan.borrowing.letter
    sentences = [
        f"Images were denoised with napari-gcbd {__version__} (preset {model.preset}, seed "
        f"{model.seed}, model {model.fingerprint}), which builds on GCBD (Chen et al., 2018): "
        "the noise is modelled from the noisy images themselves, and removed by a network that "
        "learned from other, clean images. No reference image was used.",
        f"The noise model was {of_noise(model)}.",
        f"The denoiser was {of_denoiser(model)}.",
        f"The shipped weights were {' and '.join(weights)}." * bool(weights),
        "The blocks of noise that it learned from were edited by hand."
        * model.preset.endswith(EDITED),
        of_variance(plan.match),
        f"Each plane was denoised with its neighbours along {along}." * bool(along),
        "Hot pixels and cosmic rays were filled from the pixels round them."
        * bool(plan.spikes.for_reading and plan.worker.removed),
        plan.match.sentence * (plan.match.outcome == "different"),
        *findings,
        f"Errors in the results are correlated between pixels{' and planes' * bool(along)}.",
        "Reference: Chen J, Chen J, Chao H, Yang M. Image Blind Denoising With Generative "
        "Adversarial Network Based Noise Modeling. CVPR 2018, 3155–3164. "
        "doi:10.1109/CVPR.2018.00333",
    ]
    return " ".join(filter(None, sentences))


def _has_base(denoiser: ChannelDenoiser) -> bool:
    return isinstance(denoiser.network, UNet)


def _training(denoiser: ChannelDenoiser) -> str:
    if not _has_base(denoiser):
        return "a network trained from scratch on the modelled noise"
    if not shipped_name(denoiser.network):
        return "a pretrained network, fine-tuned on the modelled noise"
    return "the shipped base network, told the measured noise and not fine-tuned"
