"""An image as the readers give it and the writers take it."""

import re
import textwrap
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from napari_gcbd.version import __version__

NO_UNIT = "pixel"
PIXEL_FIELDS = ("data", "variance", "bad", "difference")  # those with the image's shape
_LONGEST_VERDICT = 500  # letters: an MRC header has room for 720 in all
_RECORD = re.compile(
    r"napari-gcbd (\S+), model (\w+), preset (.*?), seed (\d+)(?:, neighbours along (\w))?"
    r"(?:, strength (\d(?:\.\d+)?(?:e-\d+)?))?"
    r"(?:, grain (\w+))?(?:, spikes (\w+))?"
    r'(?:, verdict "([^"]*)")?'
)


class Maker(Protocol):
    """What a record takes from a `Model`."""

    @property
    def fingerprint(self) -> str: ...
    @property
    def preset(self) -> str: ...
    @property
    def seed(self) -> int: ...


@dataclass(frozen=True)
class Provenance:
    """What made a result. Every format records it as the sentence that `str` gives."""

    version: str
    model: str  # the model's fingerprint
    preset: str
    seed: int
    neighbours: str = ""  # the letter of the axis that planes borrowed along, if they did
    strength: float = 1.0  # of the blend, from 0 (the input) to 1
    verdict: str = field(default="", compare=False)  # on this result, where it was given one
    grain: str = "auto"
    spikes: str = "remove"

    @classmethod
    def of(cls, model: Maker, neighbours: str = "", strength: float = 1.0) -> "Provenance":
        return cls(__version__, model.fingerprint, model.preset, model.seed, neighbours, strength)

    def chosen(self, grain: str, spikes: str) -> "Provenance":
        return replace(self, grain=grain, spikes=spikes)

    def judged(self, verdict: object) -> "Provenance":
        return replace(self, verdict=textwrap.shorten(str(verdict), _LONGEST_VERDICT))

    @classmethod
    def parse(cls, text: object) -> "Provenance | None":
        """The last record in a text, if it holds any."""
        if not (found := _RECORD.findall(str(text))):
            return None
        version, model, preset, seed, neighbours, strength, grain, spikes, verdict = found[-1]
        preset = preset.encode().decode("unicode_escape", "replace")
        made = cls(version, model, preset, int(seed), neighbours, float(strength or 1), verdict)
        return made.chosen(grain or cls.grain, spikes or cls.spikes)

    def __str__(self) -> str:
        preset = self.preset.encode("unicode_escape").decode()  # most headers hold only ASCII
        made = f"napari-gcbd {self.version}, model {self.model}, preset {preset}, seed {self.seed}"
        if self.neighbours:
            made += f", neighbours along {self.neighbours}"
        if self.strength != 1:
            made += f", strength {float(self.strength)}"
        for name in ("grain", "spikes"):
            if (choice := getattr(self, name)) != getattr(Provenance, name):
                made += f", {name} {choice}"
        return f'{made}, verdict "{self.verdict}"' if self.verdict else made


@dataclass(frozen=True)
class Origin:
    """Where an image was read from. Each format adds what its writer keeps."""

    files: tuple[Path, ...]  # the first is the one that was opened
    shape: tuple[int, ...]  # the header describes no image of another shape

    def combined(self, files: tuple[Path, ...], shape: tuple[int, ...], count: int) -> "Origin":
        """That of an image of `shape`, made of `count` frames in `files`. This is the first's."""
        return replace(self, files=files)


_Origin = TypeVar("_Origin", bound=Origin)


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels, and what is known of them.

    `scale`, `units` and `translate` have an entry for each letter of `axes`, C and S included.
    Units are names such as "micrometer" and "second", and "pixel" where an axis has none.
    """

    data: Any  # numpy, or when large an array-like that reads only what is indexed
    axes: str  # letters of TZCYXS, and Q for an unnamed axis
    name: str = "image"
    scale: tuple[float, ...] | None = None
    units: tuple[str, ...] | None = None
    translate: tuple[float, ...] | None = None
    channel_names: tuple[str, ...] | None = None
    # Coarser pyramid levels. Writers take only their shapes, and compute them again from `data`.
    levels: tuple[Any, ...] = ()
    origin: Origin | None = None
    provenance: Provenance | None = None
    notes: tuple[str, ...] = ()  # sentences that every front end shows before work starts
    # The colour filter pattern, such as "GRBG", from data[0, 0] on; or just whether there is one.
    mosaic: str | bool | None = None
    # These two have the shape of `data`, and are lazy where it is.
    variance: Any = None  # of each pixel's noise, up to a factor
    bad: Any = None  # true where the file flags a pixel
    channel_colours: tuple[str, ...] | None = None  # to show each channel in, as "#rrggbb"
    axes_named: bool = True  # false where the file names none, and they are told from the shape
    difference: Any = None  # of its two halves, as in `Planes`. No file holds it
    beam: Any = None  # of a radio map: a `Beam`, which gives its noise's spectrum
    spectral: bool = False  # whether its Z is wavelength or the like, and not depth

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    def origin_as(self, kind: type[_Origin]) -> _Origin | None:
        """The source's header, if it is of that format and still describes these pixels."""
        if isinstance(self.origin, kind) and self.origin.shape == self.shape:
            return self.origin
        return None

    def length(self, letter: str) -> int:
        return self.shape[self.axes.index(letter)] if letter in self.axes else 1

    def step(self, letter: str) -> tuple[float, str] | None:
        """The spacing along an axis and its unit, if either is known."""
        if letter not in self.axes:
            return None
        axis = self.axes.index(letter)
        size = float(self.scale[axis]) if self.scale else 1.0
        unit = self.units[axis] if self.units else NO_UNIT
        return None if (size, unit) == (1.0, NO_UNIT) else (size, unit)
