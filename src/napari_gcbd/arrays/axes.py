"""Axis letters: T time, Z depth, C channel, Y, X, S colour samples, and Q for an unnamed axis."""

from collections.abc import Sequence

from napari_gcbd.errors import GCBDError

LETTERS = "TZCYXSQ"
_WORDS = {"TIME": "T", "CHANNEL": "C", "ROW": "Y", "COL": "X", "COLUMN": "X", "RGB": "S"}


def guess_axes(shape: Sequence[int], rgb: bool | None = None) -> str:
    """Length-one axes are ignored, a last axis of 3 or 4 is S, the last two others are YX."""
    letters = ["Q"] * len(shape)
    long = [axis for axis, length in enumerate(shape) if length > 1]
    if rgb or (rgb is None and len(long) > 2 and shape[long[-1]] in (3, 4)):
        letters[long.pop()] = "S"
    short = [axis for axis, length in enumerate(shape) if length == 1]
    y, x = sorted((short + long)[-2:])
    letters[y], letters[x] = "Y", "X"
    return "".join(letters)


def letters_of(names: Sequence[object]) -> list[str]:
    """With Q for each name that says nothing."""
    words = [_WORDS.get(str(name).upper(), str(name).upper()) for name in names]
    return [w if w in tuple(LETTERS) and words.count(w) == 1 else "Q" for w in words]


def axes_from_names(
    names: Sequence[object],
    shape: Sequence[int],
    rgb: bool | None = None,
    shown: Sequence[int] = (),
) -> str:
    """Letters for axis names such as xarray's or napari's, guessing those that say nothing.

    `shown` is the pair of axes on screen, which is the best guess for Y and X.
    """
    named = letters_of(names)
    if "Y" in named and "X" in named:
        return "".join(named)
    free = [axis for axis, letter in enumerate(named) if letter in "QYX"]
    if len(free) < 2:
        return guess_axes(shape, rgb)
    if len(shown) == 2 and all(axis in free and shape[axis] > 1 for axis in shown):
        for axis in free:
            named[axis] = "Q"
        named[min(shown)], named[max(shown)] = "Y", "X"
        if rgb:
            named[-1] = "S"
        return "".join(named)
    guessed = guess_axes([shape[axis] for axis in free], False if "S" in named else rgb)
    for axis, letter in zip(free, guessed, strict=True):
        named[axis] = letter
    return "".join(named)


def checked_axes(axes: str, shape: Sequence[int]) -> str:
    """The axes in capitals, or an error that says what is wrong with them."""
    example = f"For shape {tuple(shape)}, try {guess_axes(shape).replace('Q', 'T', 1)}."
    if not isinstance(axes, str) or set(axes.upper()) - set(LETTERS):
        raise GCBDError(
            f"Axes {axes!r} must be letters of TZCYXS: T time, Z depth, C channel, Y, X, "
            f"S colour, and Q for any other. {example}"
        )
    axes = axes.upper()
    if len(axes) != len(shape):
        raise GCBDError(
            f"Axes {axes!r} name {len(axes)} axes of {len(shape)}: give one letter for each. "
            f"{example}"
        )
    if any(axes.count(letter) > 1 for letter in "TZCYXS") or not {"Y", "X"} <= set(axes):
        raise GCBDError(f"Axes {axes!r} must hold Y and X, and no letter twice. {example}")
    return axes
