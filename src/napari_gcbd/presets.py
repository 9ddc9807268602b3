"""The settings of the two recipes. They count steps, not seconds, so that a seed repeats."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import Literal, get_args

from napari_gcbd.errors import GCBDError

Grain = Literal["auto", "noise", "specimen"]
MOST_VIEWS = 8
NETWORKS = ("narrow", "base", "wide")


@dataclass(frozen=True)
class Recipe:
    """The default recipe; these values are the `standard` preset."""

    name: str = "custom"
    sample_pixels: int = 2**21  # read from each channel to find blocks
    gan_steps: int = 300  # at most
    tuning_steps: int = 650  # at most
    tuning_rate: float = 0.012
    trial_steps: int = 60  # after which tuning ends, unless it clearly pays
    views: int = 1  # shifted and turned copies of the image that are denoised and averaged
    safeguard: bool = True  # training that would add little to the base weights is spared
    network: str = "base"  # or "narrow" or "wide", for grey images

    def __post_init__(self) -> None:
        _check_numbers(self, may_be_zero=("gan_steps", "tuning_steps"))
        if self.network not in NETWORKS:
            raise GCBDError(f"network must be one of {', '.join(NETWORKS)}, not {self.network!r}.")
        if self.views > MOST_VIEWS:
            raise GCBDError(f"views must be at most {MOST_VIEWS}, not {self.views}.")


@dataclass(frozen=True)
class Paper:
    """The method as published (Chen et al. 2018), with the usual values where it is silent."""

    name: str = "paper"
    sample_pixels: int = 2**26
    d: int = 64  # side of a patch
    h: int = 16  # side of the small patches inside it
    s_g: int = 32  # stride of the patches
    s_l: int = 16  # stride of the small patches
    mu: float = 0.1  # eq. 1
    gamma: float = 0.25  # eq. 2
    gan_steps: int = 10_000
    gan_batch: int = 64
    gan_rate: float = 2e-4
    critic_steps: int = 5
    penalty: float = 10.0  # λ in eq. 3
    latent: int = 128
    depth: int = 17
    filters: int = 64
    epochs: int = 50
    patches_per_epoch: int = 100_000
    batch: int = 128
    rate: float = 1e-3

    def __post_init__(self) -> None:
        _check_numbers(self)
        if self.d % 16 or self.h > self.d:
            raise GCBDError("d must be a multiple of 16, for the GAN, and h at most d.")
        if not 2 <= self.depth <= 40 or self.filters > 256:
            raise GCBDError("depth must be 2 to 40, and filters at most 256.")


Settings = Recipe | Paper
Preset = str | Settings


def _check_numbers(settings: "Settings", may_be_zero: tuple[str, ...] = ()) -> None:
    for field in fields(settings)[1:]:
        value = getattr(settings, field.name)
        if field.type in (bool, str):
            continue
        if field.type is int and not isinstance(value, Integral):
            raise GCBDError(f"{field.name} must be a whole number, not {value!r}.")
        if not (value > 0 or (value == 0 and field.name in may_be_zero)):
            raise GCBDError(f"{field.name} must be above zero, not {value!r}.")


PRESETS: dict[str, Settings] = {
    "quick": Recipe(
        "quick",
        sample_pixels=2**20,
        gan_steps=100,
        tuning_steps=40,
        tuning_rate=0.008,
        network="narrow",
    ),
    "standard": Recipe("standard"),
    "thorough": Recipe(
        "thorough",
        sample_pixels=2**23,
        gan_steps=1_000,
        tuning_steps=3_000,
        tuning_rate=0.012,
        views=4,
        network="wide",
    ),
    "paper": Paper(),
}


def settings_for(preset: Preset | None, earlier: Settings | None = None) -> Settings:
    """Look a preset up. Left out, it is that of the earlier stage, whose recipe it must share."""
    if preset is None:
        return earlier or PRESETS["standard"]
    settings = PRESETS.get(preset) if isinstance(preset, str) else preset
    if not isinstance(settings, Recipe | Paper):
        raise GCBDError(f"There is no preset {preset!r}. Choose one of {', '.join(PRESETS)}.")
    if earlier is not None and type(earlier) is not type(settings):
        raise GCBDError(
            f"The earlier stage ran with preset {earlier.name!r}, which does not combine with "
            f"{settings.name!r}. Use 'paper' in every stage or in none."
        )
    return settings


def settings_to_borrow(preset: Preset | None, neighbours: str) -> Settings:
    """`settings_for`, if that recipe can take this choice of neighbours."""
    if isinstance(settings := settings_for(preset), Paper) and neighbours not in ("auto", "off"):
        raise GCBDError(
            "The paper's recipe denoises each plane alone. Set neighbours to auto or off."
        )
    return settings


def checked_grain(grain: Grain) -> Grain:
    if grain not in get_args(Grain):
        raise GCBDError(f"grain cannot be {grain!r}. Choose one of auto, noise, specimen.")
    return grain


def checked_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise GCBDError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    return int(seed)
