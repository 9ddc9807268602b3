"""What a model holds: all that its file, and a plan to apply it, need to know of it."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Generic, Self, TypeVar

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.denoiser.channel import ChannelDenoiser, NetworkOptions
from napari_gcbd.errors import GCBDError
from napari_gcbd.model.matching.comparison import Outcome
from napari_gcbd.noise.sampler import Sampler


@dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    denoisers: dict[Channel, ChannelDenoiser]  # channels without one are copied
    channels: int
    samples: int
    preset: str
    seed: int
    samplers: dict[Channel, Sampler]  # the noise that each denoiser was trained on
    # What the reader found, where the denoiser is told something else, as the paper's is.
    readings: dict[Channel, NoiseProfile] = field(default_factory=dict)
    notes: str = ""  # the user's words on the instrument and its settings

    def __repr__(self) -> str:
        return f"<GCBD model {self.fingerprint}, preset {self.preset!r}, seed {self.seed}>"

    @cached_property
    def fingerprint(self) -> str:
        """Twelve digits that name these weights and this noise, in outputs and across saves."""
        digest = hashlib.sha256()
        for denoiser in self.denoisers.values():
            for name, array in sorted(denoiser.arrays().items()):
                digest.update(name.encode() + array.tobytes())
            # Defaults are left out, so that a new option renames no existing model.
            for name, value in sorted(asdict(denoiser.options).items()):
                if value != getattr(NetworkOptions(), name):
                    digest.update(f"{name}={value}".encode())
        return digest.hexdigest()[:12]

    @property
    def profiles(self) -> dict[Channel, NoiseProfile]:
        """The noise that images are compared with."""
        return {channel: own.profile for channel, own in self.denoisers.items()} | self.readings

    def with_notes(self, notes: str) -> Self:
        """The same model, with notes that are saved with it. They do not change its fingerprint.

        Examples
        --------
        >>> model.with_notes("Spinning disk, 60×, gain 300").save("scope.gcbd")  # doctest: +SKIP
        """
        if not isinstance(notes, str):
            raise GCBDError(f"A model's notes are text, not {type(notes).__name__}. Give a string.")
        return replace(self, notes=notes)


Kind = TypeVar("Kind", bound=Fitted, covariant=True)


@dataclass(frozen=True)
class Match(Generic[Kind]):
    """How an image's noise compares with a model's."""

    # "same" or "adapted"; "busy", "small" or "unchecked" where it cannot be told; or "different".
    outcome: Outcome
    sentence: str
    model: Kind  # adapted to the image's typical plane; the model itself if nothing changed
    variance_note: str = ""  # says so if the image's map of variance is not believed
