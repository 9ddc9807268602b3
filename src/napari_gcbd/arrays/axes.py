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

    `shown` is the pair of axes on screen, which is the best guess for Y and X. Planes are always
    called Y by X, so in a side view or a line scan another axis takes the letter that is missing.
    """
    named = letters_of(names)
    missing = [letter for letter in "YX" if letter not in named]
    if not missing:
        return "".join(named)
    free = [axis for axis, letter in enumerate(named) if letter in "QYX"]
    if len(shown) == 2 and all(axis in free and shape[axis] > 1 for axis in shown):
        free = list(shown)
        named = ["Q" if a in "YX" and i not in shown else a for i, a in enumerate(named)]
        missing = [letter for letter in "YX" if letter not in named]
        if rgb:
            named[-1] = "S"
    elif len(missing) == 2 and len(free) > 1:
        guessed = guess_axes([shape[axis] for axis in free], False if "S" in named else rgb)
        for axis, letter in zip(free, guessed, strict=True):
            named[axis] = letter
        return "".join(named)
    else:
        if "S" not in named and named[-1] == "Q" and guess_axes(shape, rgb)[-1] == "S":
            named[-1] = "S"
        free = list(range(len(named)))

    def fitness(axis: int) -> tuple[bool, bool, bool, int]:
        return named[axis] not in "CS", shape[axis] > 1, named[axis] != "T", axis

    best = sorted((axis for axis in free if named[axis] not in "YX"), key=fitness)[-len(missing) :]
    for axis, letter in zip(sorted(best), missing, strict=True):
        named[axis] = letter
    return "".join(named)


def own_letters(names: Sequence[object], axes: str) -> str:
    """`axes` under the letters that their file gives them, which its spacings go by."""
    return "".join(
        new if old == "Q" else old for old, new in zip(letters_of(names), axes, strict=True)
    )


def side_view_notes(names: Sequence[object], axes: str) -> tuple[str, ...]:
    """What to tell the user, if the planes are not the file's Y by X."""
    pairs = list(zip(own_letters(names, axes), axes, strict=True))
    renamed = [f"its {old} is called {new}" for old, new in pairs if new not in (old, "Q")]
    plane = " by ".join(old for old, new in pairs if new in "YX")
    return (f"Its planes are {plane}, so {', and '.join(renamed)}.",) if renamed else ()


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
