"""Choosing by name among the arrays that a file holds."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from napari_gcbd.errors import GCBDError, listed

Shapes = Mapping[str, tuple[int, ...]]
_MOST_LISTED = 20  # the user has to choose from them


class SeveralDatasets(GCBDError):
    """A file holds several arrays that may be images, and none was named."""

    names: tuple[str, ...]


def only(path: Path, shapes: Shapes) -> str:
    """The name of a file's one image."""
    if len(shapes) == 1:
        return next(iter(shapes))
    error = SeveralDatasets(
        f"{path} holds several images: {_with_shapes(shapes)}. Name one (--dataset NAME in the "
        "shell, dataset=NAME in Python), or give '*' for all."
    )
    error.names = tuple(shapes)
    raise error


def named(path: Path, shapes: Shapes, wanted: str, separator: str) -> list[str]:
    """The names that are `wanted`, lie under it, or match it as a pattern."""
    if wanted in shapes:
        return [wanted]
    found = [n for n in shapes if n.startswith(wanted + separator) or fnmatchcase(n, wanted)]
    if not found:
        raise GCBDError(
            f"{path} holds no image named {wanted!r}. Choose one of: {_with_shapes(shapes)}."
        )
    return found


def _with_shapes(shapes: Shapes) -> str:
    names = [f"{name} ({'×'.join(map(str, shape))})" for name, shape in shapes.items()]
    return listed(names, _MOST_LISTED)
