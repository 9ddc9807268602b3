"""What a model was really made from, in words. Either stage of training may have been discarded."""

from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.model.model import Match, Model
from napari_gcbd.network.base import shipped_name
from napari_gcbd.network.unet import UNet
from napari_gcbd.noise.sampler import BareBlocks
from napari_gcbd.stages.blocks import EDITED
from napari_gcbd.stages.noise import by_channel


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


def of_weights(model: Model) -> str:
    """Empty where none are the shipped ones."""
    networks = [own.network for own in model.denoisers.values()]
    if not (names := dict.fromkeys(filter(None, map(shipped_name, networks)))):
        return ""
    return f"The shipped weights were {' and '.join(names)}."


def of_edits(model: Model) -> str:
    if not model.preset.endswith(EDITED):
        return ""
    return "The blocks of noise that it learned from were edited by hand."


def of_variance(match: Match) -> str:
    """Empty where the image has no map of variance, or the model can use none."""
    used = {c: own.map_meaning is not None for c, own in match.model.denoisers.items()}
    if not any(used.values()) and not match.variance_note:
        return ""
    unused = "not used, as it does not agree with the noise" if match.variance_note else "not used"
    words = {channel: "used" if own else unused for channel, own in used.items()}
    return f"The image's map of variance was {by_channel(words)}."


def _has_base(denoiser: ChannelDenoiser) -> bool:
    return isinstance(denoiser.network, UNet)


def _training(denoiser: ChannelDenoiser) -> str:
    if not _has_base(denoiser):
        return "a network trained from scratch on the modelled noise"
    if not shipped_name(denoiser.network):
        return "a pretrained network, fine-tuned on the modelled noise"
    return "the shipped base network, told the measured noise and not fine-tuned"
