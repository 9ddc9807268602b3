"""The `.gcbd` file: safetensors arrays with a JSON description, and no pickle."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes
from torch import nn

from napari_gcbd import __version__
from napari_gcbd.arrays.planes import MAX_CHANNELS
from napari_gcbd.blocks import bands
from napari_gcbd.blocks.channels import Channel
from napari_gcbd.blocks.curve import Curve
from napari_gcbd.blocks.profile import Profile, Units
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.model import Model
from napari_gcbd.denoiser.network import UNet
from napari_gcbd.denoiser.paper import DnCNN
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import whole_file
from napari_gcbd.noise.moments import MomentMatched
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.presets import Paper

FORMAT = 1
MAX_BYTES = 2**29


def save(model: Model, path: str | PathLike[str], overwrite: bool = False) -> None:
    entries = []
    arrays: dict[str, NDArray] = {}
    for number, (channel, denoiser) in enumerate(model.denoisers.items()):
        network = denoiser.network
        kind: dict[str, Any] = {"kind": "unet"}
        if isinstance(network, DnCNN):
            kind = {"kind": "dncnn", "depth": network.depth, "filters": network.filters}
        entries.append({**asdict(channel), "sparse": denoiser.profile.sparse, "network": kind})
        arrays |= {f"{number}.{k}": np.array(a, order="C") for k, a in denoiser.arrays().items()}
    description = {
        "format": FORMAT,
        "written_by": __version__,
        "channels": model.channels,
        "samples": model.samples,
        "preset": model.preset,
        "seed": model.seed,
        "fingerprint": model.fingerprint,
        "denoisers": entries,
    }
    with whole_file(Path(path), overwrite) as scratch:
        scratch.write_bytes(to_bytes(arrays, {"gcbd": json.dumps(description)}))


def load(path: str | PathLike[str]) -> Model:
    """Read a model written by `Model.save` or `gcbd fit`."""
    path = Path(path)
    if not path.is_file():
        raise GCBDError(
            f"There is no model file {path}. Check the name, or make one with gcbd fit."
        )
    if path.stat().st_size > MAX_BYTES:
        raise GCBDError(f"{path} is past the limit of 512 MiB for a model. Check that it is one.")
    try:
        with safe_open(path, "np") as file:
            description = json.loads(file.metadata()["gcbd"])
            if description["format"] <= FORMAT:
                return _model(description, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except OSError as error:
        raise GCBDError(f"Cannot read {path}: {error}. Check its permissions.") from error
    except (SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise GCBDError(
            f"{path} is not a GCBD model, or is damaged ({str(error)[:120]}). "
            "Copy it again, or fit a new one."
        ) from error
    raise GCBDError(
        f"{path} has format {description['format']}, and this version reads up to {FORMAT}. "
        "Upgrade napari-gcbd."
    )


def _model(description: dict[str, Any], arrays: dict[str, NDArray]) -> Model:
    channels, samples = int(description["channels"]), int(description["samples"])
    if not (
        channels > 0 and 0 < len(description["denoisers"]) <= channels * samples <= MAX_CHANNELS
    ):
        raise ValueError(f"its channels are past the limit of {MAX_CHANNELS}")
    denoisers = {}
    for number, entry in enumerate(description["denoisers"]):
        channel = Channel(entry["index"], tuple(entry["samples"]))
        if channel.index not in range(channels) or not set(channel.samples) <= set(range(samples)):
            raise ValueError("it names a channel that it does not have")
        own = _under(f"{number}.", arrays)
        network = _network(entry["network"], len(channel.samples), _under("network.", own))
        denoisers[channel] = ChannelDenoiser(
            _profile(own, len(channel.samples), entry["sparse"]), network
        )
    samplers: dict[Channel, Sampler] = {
        channel: MomentMatched.gaussian(own.profile.spectrum) for channel, own in denoisers.items()
    }
    preset, seed = str(description["preset"]), int(description["seed"])
    model = Model(denoisers, channels, samples, preset, seed, samplers)
    if model.fingerprint != description["fingerprint"]:
        raise ValueError("its numbers do not match its checksum")
    return model


def _under(prefix: str, arrays: dict[str, NDArray]) -> dict[str, NDArray]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _profile(arrays: dict[str, NDArray], samples: int, sparse: bool) -> Profile:
    if arrays["spectrum"].shape != (samples, bands.SIZE, bands.SIZE):
        raise ValueError("its spectrum has the wrong shape")
    curves = tuple(Curve(*arrays[f"curve.{sample}"]) for sample in range(samples))
    return Profile(Units(arrays["offset"], arrays["scale"]), curves, arrays["spectrum"], sparse)


def _network(entry: dict[str, Any], samples: int, weights: dict[str, NDArray]) -> nn.Module:
    network: nn.Module
    with torch.device("meta"):  # nothing is allocated on the description's word
        if entry["kind"] == "unet":
            network = UNet(samples)
        else:
            within_limits = Paper(depth=entry["depth"], filters=entry["filters"])
            network = DnCNN(samples, within_limits.depth, within_limits.filters)
    network.load_state_dict({k: torch.from_numpy(w) for k, w in weights.items()}, assign=True)
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
