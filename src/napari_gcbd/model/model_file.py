"""The `.gcbd` file: safetensors arrays with a JSON description, and no pickle."""

import hashlib
import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as to_bytes
from torch import nn

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import MAX_CHANNELS
from napari_gcbd.blocks.profile.curve import Curve
from napari_gcbd.blocks.profile.noise_profile import Basis, NoiseProfile, Units
from napari_gcbd.denoiser.channel import ChannelDenoiser, NetworkOptions
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import whole_file
from napari_gcbd.learning.network.unet import UNet
from napari_gcbd.model.fitted import Fitted, Kind
from napari_gcbd.model.old_models import UNCHANGED_SINCE, is_intact, migrated
from napari_gcbd.noise import storing
from napari_gcbd.paper.dncnn import DnCNN
from napari_gcbd.presets import Paper
from napari_gcbd.signal import bands
from napari_gcbd.version import __version__

FORMAT = 8
MAX_BYTES = 2**30
_ALTERED = "its numbers do not match its checksum"


def save(model: Fitted, path: str | PathLike[str], overwrite: bool = False) -> None:
    entries = []
    arrays: dict[str, NDArray] = {}
    for number, channel in enumerate(model.denoisers):
        entry, part = _stored(model, channel)
        entries.append(entry)
        arrays |= {f"{number}.{name}": np.array(array, order="C") for name, array in part.items()}
    description = {
        "format": FORMAT,
        "written_by": __version__,
        "channels": model.channels,
        "samples": model.samples,
        "preset": model.preset,
        "seed": model.seed,
        "fingerprint": model.fingerprint,
        "checksum": _checksum(entries, arrays),
        "denoisers": entries,
        "notes": model.notes,
    }
    with whole_file(Path(path), overwrite) as scratch:
        scratch.write_bytes(to_bytes(arrays, {"gcbd": json.dumps(description)}))


def _stored(model: Fitted, channel: Channel) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """One channel's entry in the description, and its arrays."""
    denoiser = model.denoisers[channel]
    network: dict[str, Any] = {"kind": "unet"}
    if isinstance(dncnn := denoiser.network, DnCNN):
        network = {"kind": "dncnn", "depth": dncnn.depth, "filters": dncnn.filters}
    sampler, sampler_arrays = storing.to_arrays(model.samplers[channel])
    entry = {
        **asdict(channel),
        "sparse": denoiser.profile.sparse,
        "basis": denoiser.profile.basis,
        "network": network,
        "options": asdict(denoiser.options),
        "sampler": sampler,
    }
    arrays = denoiser.arrays() | {f"sampler.{name}": a for name, a in sampler_arrays.items()}
    arrays |= _profile_arrays(denoiser.profile)
    if channel in model.readings:
        arrays |= {
            f"read.{name}": a for name, a in _profile_arrays(model.readings[channel]).items()
        }
    return entry, arrays


def _profile_arrays(profile: NoiseProfile) -> dict[str, NDArray]:
    arrays = profile.arrays() | {"spectrum_uncertainty": profile.spectrum_uncertainty}
    for sample, curve in enumerate(profile.curves):
        arrays |= {f"uncertainty.{sample}": curve.uncertainty, f"tails.{sample}": curve.tails}
    return arrays


def read(path: str | PathLike[str], kind: type[Kind]) -> Kind:
    path = Path(path)
    if not path.is_file():
        raise GCBDError(
            f"There is no model file {path}. Check the name, or make one with gcbd fit."
        )
    if path.stat().st_size > MAX_BYTES:
        raise GCBDError(f"{path} is past the limit of 1 GiB for a model. Check that it is one.")
    try:
        with safe_open(path, "np") as file:
            description = json.loads(file.metadata()["gcbd"])
            if description["format"] <= FORMAT:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                return _model(kind, description, arrays)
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


def _model(kind: type[Kind], description: dict[str, Any], arrays: dict[str, NDArray]) -> Kind:
    channels, samples = int(description["channels"]), int(description["samples"])
    if not (
        channels > 0 and 0 < len(description["denoisers"]) <= channels * samples <= MAX_CHANNELS
    ):
        raise ValueError(f"its channels are past the limit of {MAX_CHANNELS}")
    entries = description["denoisers"]
    parts = [_under(f"{number}.", arrays) for number in range(len(entries))]
    denoisers, samplers, readings = {}, {}, {}
    for stored, own in zip(entries, parts, strict=True):
        channel = Channel(stored["index"], tuple(stored["samples"]))
        if channel.index not in range(channels) or not set(channel.samples) <= set(range(samples)):
            raise ValueError("it names a channel that it does not have")
        entry, part = migrated(description, stored, own)
        denoisers[channel] = ChannelDenoiser(
            _profile(part, entry),
            _network(entry["network"], len(channel.samples), _under("network.", part)),
            NetworkOptions(**entry["options"]),
        )
        samplers[channel] = storing.from_arrays(entry["sampler"], _under("sampler.", part))
        if read := _under("read.", part):
            readings[channel] = _profile(read, entry)
    if not is_intact(description, parts, _checksum(entries, arrays)):
        raise ValueError(_ALTERED)
    preset, seed = str(description["preset"]), int(description["seed"])
    model = kind(denoisers, channels, samples, preset, seed, samplers, readings)
    if description["format"] >= UNCHANGED_SINCE and model.fingerprint != description["fingerprint"]:
        raise ValueError(_ALTERED)
    return model.with_notes(description.get("notes", ""))


def _checksum(entries: list[dict[str, Any]], arrays: dict[str, NDArray]) -> str:
    """Of every array and entry. The fingerprint covers only the denoisers themselves."""
    digest = hashlib.sha256(json.dumps(entries, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _under(prefix: str, arrays: dict[str, NDArray]) -> dict[str, NDArray]:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _profile(arrays: dict[str, NDArray], entry: dict[str, Any]) -> NoiseProfile:
    samples, sparse, basis = len(entry["samples"]), entry["sparse"], entry["basis"]
    if basis not in get_args(Basis):
        raise ValueError("its noise has an unknown basis")
    if arrays["spectrum"].shape != (samples, bands.SIZE, bands.SIZE):
        raise ValueError("its spectrum has the wrong shape")
    curves = []
    for s in range(samples):
        levels, variances = arrays[f"curve.{s}"]
        curves.append(Curve(levels, variances, arrays[f"uncertainty.{s}"], arrays[f"tails.{s}"]))
    units, spectrum = Units(arrays["offset"], arrays["scale"]), arrays["spectrum"]
    uncertainty = arrays["spectrum_uncertainty"]
    return NoiseProfile(units, tuple(curves), spectrum, sparse, uncertainty, basis)


def _network(entry: dict[str, Any], samples: int, weights: dict[str, NDArray]) -> nn.Module:
    network: nn.Module
    with torch.device("meta"):  # nothing is allocated on the description's word
        if entry["kind"] == "unet":
            network = UNet.for_weights(samples, weights)
        else:
            within_limits = Paper(depth=entry["depth"], filters=entry["filters"])
            network = DnCNN(samples, within_limits.depth, within_limits.filters)
    network.load_state_dict({k: torch.from_numpy(w) for k, w in weights.items()}, assign=True)
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
