"""Channels' display colours, as "#rrggbb", from and to the ways that formats record them."""

import re
from collections.abc import Iterable

from numpy.typing import NDArray

Colours = tuple[str, ...] | None
_NAMED = {
    "red": "#ff0000",
    "green": "#00ff00",
    "blue": "#0000ff",
    "cyan": "#00ffff",
    "magenta": "#ff00ff",
    "yellow": "#ffff00",
    "gray": "#ffffff",
}
# Where the eye's hues end, in nanometers. Far red is magenta, as is the custom.
_HUES = {480: "blue", 500: "cyan", 560: "green", 590: "yellow", 650: "red"}


def from_rgb(rgb: Iterable[int]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*map(int, rgb))


def brightest(table: NDArray) -> str:
    """The colour that a lookup table stands for. Its rows are RGB or RGBA, from 0 to 255."""
    return from_rgb(table[table[:, :3].sum(1).argmax(), :3].round())


def to_rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def from_number(packed: int) -> str:
    """Of the lowest three bytes."""
    return f"#{packed & 0xFFFFFF:06x}"


def from_text(text: object) -> str | None:
    """A name, or hexadecimal digits that end in RRGGBB."""
    digits = re.fullmatch("#?(?:[0-9a-f]{2})?([0-9a-f]{6})", name := str(text).lower())
    return f"#{digits[1]}" if digits else _NAMED.get(name)


def from_wavelength(nanometers: float) -> str:
    return _NAMED[next((hue for end, hue in _HUES.items() if nanometers < end), "magenta")]


def complete(colours: Iterable[str | None]) -> Colours:
    """None unless every channel has one."""
    each = tuple(colours)
    return tuple(map(str, each)) if each and all(each) else None
